{
  every_kind_of_write: {
    pipeline: [
      { $match: { paid: true } },
      { $group: { _id: '$k', sum: { $sum: '$n' }, count: { $count: {} }, avg: { $avg: '$n' }, min: { $min: '$n' }, max: { $max: '$n' } } },
    ],
    documents: [{ _id: 1, k: 'a', n: 5, paid: true }, { _id: 2, k: 'a', n: 8, paid: true }, { _id: 3, k: 'b', n: 2, paid: true }],
    steps: [
      { refresh: { strategy: 'delta', mode: 'build', documents_read: 3, rows_written: 2 } },
      { rows: [{ _id: 'a', sum: 13, count: 2, avg: 6.5, min: 5, max: 8 }, { _id: 'b', sum: 2, count: 1, avg: 2.0, min: 2, max: 2 }] },
      { insert: [{ _id: 4, k: 'c', n: 1, paid: true }] },
      { refresh: { mode: 'incremental', changes: 1, documents_read: 1, rows_written: 1, rows_deleted: 0 } },
      { update: [{ _id: 1 }, { $set: { k: 'b' } }] },
      { refresh: { mode: 'incremental', rows_written: 2 } },
      { update: [{ _id: 2 }, { k: 'c', n: 7, paid: true }] },
      { refresh: { mode: 'incremental', rows_written: 1, rows_deleted: 1 } },
      { update: [{ _id: 4 }, { $set: { paid: false } }] },
      { update: [{ _id: 3 }, { $unset: { n: 1 } }] },
      { refresh: { mode: 'incremental', rows_written: 2 } },
      { delete: {} },
      { refresh: { mode: 'incremental', rows_written: 0, rows_deleted: 2 } },
      { refresh: { mode: 'idle', changes: 0 } },
    ],
  },

  several_writes_to_one_document: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    documents: [{ _id: 1, k: 'A', n: 1 }, { _id: 2, k: 'A', n: 2 }, { _id: 3, k: 'A', n: 4 }],
    steps: [
      { refresh: {} },
      { update: [{ _id: 1 }, { $set: { n: 100 } }] }, { delete: { _id: 1 } },
      { update: [{ _id: 2 }, { $set: { k: 'B' } }] }, { update: [{ _id: 2 }, { $set: { k: 'C' } }] },
      { delete: { _id: 3 } }, { insert: [{ _id: 3.0, k: 'D', n: 8 }] },
      { refresh: { mode: 'incremental', changes: 6, documents_read: 3, rows_written: 2, rows_deleted: 1 } },
    ],
  },

  an_unchanged_row_is_not_written: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    documents: [{ _id: 1, k: 'a', n: 1 }, { _id: 2, k: 'a', n: 2 }],
    steps: [
      { refresh: {} },
      { update: [{}, { $set: { note: 'unused' } }] },
      { refresh: { changes: 0, documents_read: 0, rows_written: 0 } },
      { update: [{ _id: 1 }, { $set: { n: 2 } }] }, { update: [{ _id: 2 }, { $set: { n: 1 } }] },
      { refresh: { mode: 'incremental', changes: 2, rows_written: 0 } },
    ],
  },

  cost_follows_the_change: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' }, max: { $max: '$n' } } }, { $set: { twice: { $multiply: ['$sum', 2] } } }],
    steps: [
      { fill: [0, 20000] },
      { refresh: { mode: 'build', documents_read: 20000 } },
      { delete: { _id: { $gte: 19995 } } },
      { refresh: { mode: 'incremental', documents_read: 5, rows_written: 5 } },
    ],
  },

  null_and_missing_fold_in_a_plain_key: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: null }, { _id: 2 }, { _id: 3, k: 'A' }],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { k: 1 }, name: 'k', sparse: true }] } },
      { refresh: { rows_written: 2 } },
      { delete: { _id: 1 } }, { update: [{ _id: 3 }, { $unset: { k: 1 } }] },
      { refresh: { rows_written: 0, rows_deleted: 1 } },
    ],
  },

  null_and_missing_fold_in_a_one_field_key: {
    pipeline: [{ $group: { _id: { a: '$k' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: null }, { _id: 2 }, { _id: 3, k: 'A' }, { _id: 4, k: [] }, { _id: 5, k: ['A', 'B'] }, { _id: 6, k: {} }],
    steps: [{ refresh: { rows_written: 5 } }, { delete: { _id: 1 } }, { refresh: { rows_written: 1 } }],
  },

  null_and_missing_stay_apart_in_a_wider_key: {
    pipeline: [{ $group: { _id: { a: '$k', b: '$j' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: null }, { _id: 2 }, { _id: 3, j: null }, { _id: 4, k: [], j: 1 }, { _id: 5, k: ['A', 'B'], j: 1 }],
    steps: [{ refresh: { rows_written: 5 } }, { update: [{ _id: 2 }, { $set: { k: null } }] }, { refresh: { rows_written: 1, rows_deleted: 1 } }],
  },

  a_sparse_index_hides_no_member_of_a_one_field_key: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: { a: '$k' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: null }, { _id: 2 }, { _id: 3, k: [], j: 1 }, { _id: 4, k: 'A', j: 1 }, { _id: 5, k: ['A', 'B'], j: 1 }],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { k: 1 }, name: 'k', sparse: true }, { key: { k: 1, j: 1 }, name: 'both', sparse: true }] } },
      { refresh: { rows_written: 4 } },
      // The indexes have no entry for this document, nor for the one whose group it joins.
      { insert: [{ _id: 6 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      // A query for 'A' also finds ['A', 'B'].
      { insert: [{ _id: 7, k: 'A', j: 1 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { insert: [{ _id: 8, k: [], j: 1 }, { _id: 9, k: ['A', 'B'], j: 1 }] }, { refresh: { mode: 'incremental', rows_written: 2 } },
      { delete: { _id: { $in: [1, 3, 4, 7, 8] } } }, { refresh: { mode: 'incremental', rows_deleted: 2 } },
    ],
  },

  a_sparse_index_hides_no_member_of_a_wider_key: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: { a: '$k', b: '$j' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: null }, { _id: 2 }, { _id: 3, k: [], j: 1 }, { _id: 4, k: 'A', j: 1 }, { _id: 5, k: ['A', 'B'], j: 1 }],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { k: 1 }, name: 'k', sparse: true }, { key: { k: 1, j: 1 }, name: 'both', sparse: true }] } },
      { refresh: { rows_written: 5 } },
      // The indexes have no entry for this document, nor for the one whose group it joins.
      { insert: [{ _id: 6 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      // A query for 'A' also finds ['A', 'B'].
      { insert: [{ _id: 7, k: 'A', j: 1 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { insert: [{ _id: 8, k: [], j: 1 }, { _id: 9, k: ['A', 'B'], j: 1 }] }, { refresh: { mode: 'incremental', rows_written: 2 } },
      { delete: { _id: { $in: [1, 3, 4, 7, 8] } } }, { refresh: { mode: 'incremental', rows_deleted: 3 } },
    ],
  },

  constant_keys_and_arguments: {
    pipeline: [{ $group: { _id: 1, ones: { $sum: 1 }, halves: { $sum: 0.5 }, longs: { $sum: Long('2') }, text: { $max: 'x' }, none: { $sum: 'x' }, flag: { $min: true } } }],
    documents: [{ _id: 1 }, { _id: 2 }],
    steps: [{ refresh: { strategy: 'delta' } }, { delete: { _id: 1 } }, { refresh: {} }, { delete: {} }, { refresh: { rows_deleted: 1 } }],
  },

  equal_numbers_share_a_row: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    documents: [
      { _id: 1, k: 1 }, { _id: 2, k: Long('1') }, { _id: 3, k: 1.0 }, { _id: 4, k: Decimal128('1.00') },
      { _id: 5, k: Long('9007199254740992') }, { _id: 6, k: Long('9007199254740993') },
    ],
    steps: [
      { refresh: { rows_written: 3 } },
      { delete: { _id: { $lt: 4 } } },
      { refresh: { rows_written: 1 } },
      { rows: [{ type: 'decimal' }], after: [{ $match: { _id: 1 } }, { $project: { _id: 0, type: { $type: '$_id' } } }] },
    ],
  },

  huge_and_special_values_leave_no_trace: {
    pipeline: [{ $group: { _id: null, sum: { $sum: '$n' }, avg: { $avg: '$n' }, max: { $max: '$n' }, min: { $min: '$n' } } }],
    documents: [{ _id: 1, n: 1 }, { _id: 2, n: 2 }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 3, n: 1e300 }] }, { refresh: {} },
      { insert: [{ _id: 4, n: Infinity }] }, { refresh: {} },
      { insert: [{ _id: 5, n: -Infinity }] }, { refresh: {} },
      { insert: [{ _id: 6, n: NaN }, { _id: 7, n: Decimal128('0.10') }] }, { refresh: {} },
      { delete: { _id: { $gt: 2 } } }, { refresh: { mode: 'incremental' } },
      { rows: [{ _id: null, sum: 3, avg: 1.5, max: 2, min: 1 }] },
    ],
  },

  a_sum_that_cancels_out_is_verified: {
    pipeline: [{ $group: { _id: null, balance: { $sum: '$n' } } }],
    documents: [{ _id: 1, n: 1000.1 }, { _id: 2, n: 0.2 }, { _id: 3, n: 0.7 }, { _id: 4, n: -1001.0 }],
    steps: [
      { run: ['refresh'] }, { run: ['verify'], says: 'exact' },
      { update: [{}, { $inc: { balance: 0.000001 } }], in: 'v' }, { run: ['verify'], exit: 3 },
    ],
  },

  sums_take_the_servers_type: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' }, avg: { $avg: '$n' } } }],
    documents: [
      { _id: 1, k: 'int', n: 2147483647 }, { _id: 2, k: 'long', n: Long('9223372036854775807') },
      { _id: 3, k: 'decimal', n: Decimal128('19.90') }, { _id: 4, k: 'text', n: 'x' }, { _id: 5, k: 'array', n: [1, 2] },
    ],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 6, k: 'int', n: 1 }, { _id: 7, k: 'long', n: 1 }, { _id: 8, k: 'decimal', n: Decimal128('0.105') }, { _id: 9, k: 'decimal', n: 3 }] },
      { refresh: { rows_written: 3 } },
      { delete: { _id: { $gt: 5 } } },
      { refresh: { rows_written: 3 } },
    ],
  },

  extremes_across_types: {
    pipeline: [{ $group: { _id: null, min: { $min: '$n' }, max: { $max: '$n' } } }],
    documents: [
      { _id: 1, n: MinKey() }, { _id: 2, n: null }, { _id: 3 }, { _id: 4, n: 5 }, { _id: 5, n: 'text' }, { _id: 6, n: { a: 1 } },
      { _id: 7, n: [9, 1] }, { _id: 8, n: true }, { _id: 9, n: ISODate('2024-01-01') }, { _id: 10, n: MaxKey() },
    ],
    steps: [
      { refresh: {} },
      { delete: { _id: { $in: [1, 10] } } }, { refresh: {} },
      { delete: { _id: { $in: [4, 9, 8] } } }, { refresh: {} },
      { delete: { _id: { $in: [5, 6, 7] } } }, { refresh: {} },
      { rows: [{ _id: null, min: null, max: null }] },
      { insert: [{ _id: 11, n: 3 }] }, { refresh: { rows_written: 1 } },
    ],
  },

  stages_before_and_after_the_group: {
    pipeline: [
      { $unwind: '$items' },
      { $replaceWith: '$items' },
      { $group: { _id: '$sku', units: { $sum: '$qty' }, biggest: { $max: '$$ROOT' } } },
      { $match: { units: { $gte: 3 } } },
      { $project: { _id: { $toUpper: '$_id' }, units: 1, whole: '$$ROOT' } },
    ],
    documents: [{ _id: 1, items: [{ sku: 'a', qty: 2 }, { sku: 'a', qty: 2 }, { sku: 'b', qty: 1 }] }, { _id: 2, items: [{ sku: 'b', qty: 1 }] }],
    steps: [
      { refresh: { strategy: 'delta', rows_written: 1 } },
      { update: [{ _id: 1 }, { $pop: { items: -1 } }] }, { update: [{ _id: 2 }, { $set: { 'items.0.qty': 2 } }] },
      { refresh: { mode: 'incremental', rows_written: 1, rows_deleted: 1 } },
    ],
  },

  groups_of_groups: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $group: { _id: '$n', groups: { $sum: 1 }, last: { $max: '$_id' } } }],
    steps: [
      { fill: [0, 35] }, { refresh: { strategy: 'delta' } },
      { delete: { _id: { $lt: 3 } } }, { refresh: { mode: 'incremental', documents_read: 3 } },
    ],
  },

  days_of_23_and_25_hours: {
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$at', unit: 'day', timezone: 'Europe/Berlin' } }, n: { $sum: 1 } } }],
    documents: [
      { _id: 1, at: ISODate('2024-03-30T23:00:00Z') }, { _id: 2, at: ISODate('2024-03-31T21:59:59Z') }, { _id: 3, at: ISODate('2024-03-31T22:00:00Z') },
      { _id: 4, at: ISODate('2024-10-26T22:00:00Z') }, { _id: 5, at: ISODate('2024-10-27T22:59:59Z') },
    ],
    steps: [{ refresh: { rows_written: 3 } }, { update: [{ _id: 5 }, { $set: { at: ISODate('2024-10-27T23:00:00Z') } }] }, { refresh: { rows_written: 2 } }],
  },

  values_that_look_like_syntax_stay_data: {
    pipeline: [{ $group: { _id: { k: '$k' }, max: { $max: '$n' } } }, { $set: { copy: '$max' } }],
    documents: [
      { _id: '$_id', k: '$10', n: '$$ROOT' }, { _id: { a: '$x' }, k: /^a/i, n: /b/ }, { _id: 3, k: 'a', n: { $add: [1, 2] } },
      { _id: 4, k: '$$NOW', n: { '': 1, 'a.b': 2 } },
    ],
    steps: [
      { refresh: { rows_written: 4 } },
      { update: [{}, [{ $set: { n: { $literal: { $multiply: ['$k', 2] } } } }]] },
      { refresh: { mode: 'incremental', rows_written: 4 } },
      { delete: {} },
      { refresh: { rows_deleted: 4 } },
    ],
  },

  aggregate_with_let: {
    pipeline: "db.src.aggregate([{ $match: { $expr: { $gte: ['$n', '$$least'] } } }, { $group: { _id: '$k', n: { $sum: 1 } } }, { $set: { least: '$$least' } }], { let: { least: 15 }, allowDiskUse: true })",
    steps: [{ fill: [0, 20] }, { refresh: { strategy: 'delta', rows_written: 5 } }, { fill: [20, 22] }, { refresh: { mode: 'incremental', rows_written: 2 } }],
  },
}
