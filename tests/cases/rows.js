{
  a_copy: {
    pipeline: [],
    documents: [{ _id: 1, a: 1, b: 2 }, { _id: 2, $price: 5, '': 'empty', 'a.b': 1 }],
    steps: [
      { refresh: { strategy: 'delta', rows_written: 2 } },
      { update: [{ _id: 1 }, { $unset: { a: 1 } }] },
      { update: [{ _id: 2 }, { $set: { more: true } }] },
      { refresh: { mode: 'incremental', rows_written: 2 } },
      { update: [{ _id: 1 }, { $set: { b: 2.0 } }] },
      { refresh: { rows_written: 1 } },
    ],
  },

  rows_and_fields_go_with_what_made_them: {
    pipeline: [{ $match: { live: true } }],
    documents: [{ _id: 1, live: true }, { _id: 2, live: true, a: 1, list: [1, 2] }, { _id: 3, live: true }],
    steps: [
      { refresh: { rows_written: 3 } },
      { update: [{ _id: 1 }, { $set: { live: false } }] }, { refresh: { mode: 'incremental', rows_written: 0, rows_deleted: 1 } },
      { update: [{ _id: 2 }, { $pop: { list: 1 } }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { update: [{ _id: 2 }, { live: true, b: 1 }] }, { update: [{ _id: 3 }, { b: 1 }] },
      { refresh: { mode: 'incremental', rows_written: 1, rows_deleted: 1 } },
      { rows: [{ _id: 2, live: true, b: 1 }] },
    ],
  },

  ids_of_every_type_are_scanned: {
    pipeline: [{ $set: { seen: true } }],
    settings: 'batch_size = 2',
    documents: [
      { _id: MinKey() }, { _id: null }, { _id: NaN }, { _id: -Infinity }, { _id: 1 }, { _id: 2.5 }, { _id: Decimal128('3') }, { _id: '' }, { _id: '$a' },
      { _id: {} }, { _id: { a: [1, 2] } }, { _id: { a: [1, 3] } }, { _id: { b: '$x' } }, { _id: { $ref: 'c', $id: 1 } }, { _id: BinData(0, 'AQ==') },
      { _id: UUID('3b241101-e2bb-4255-8caf-4136c566a962') }, { _id: ObjectId('65b9f0c2a1d4e3b2c1a09f87') }, { _id: false }, { _id: true },
      { _id: ISODate('1960-01-01') }, { _id: ISODate('2024-01-01') }, { _id: Timestamp(1, 1) }, { _id: MaxKey() },
    ],
    steps: [
      { refresh: { documents_read: 23, rows_written: 23 } },
      { update: [{}, { $set: { n: 1 } }] },
      { run: ['refresh'], json: { mode: 'incremental', rows_written: 23 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  unwound_rows_get_lasting_ids: {
    pipeline: [{ $unwind: { path: '$tags', includeArrayIndex: 'i', preserveNullAndEmptyArrays: true } }, { $unset: '_id' }],
    documents: [{ _id: 1, tags: ['a', 'a', 'b'] }, { _id: 2, tags: [] }, { _id: 3, tags: [] }],
    steps: [
      { refresh: { rows_written: 5 } },
      { update: [{ _id: 1 }, { $set: { tags: ['a', 'c'] } }] },
      { refresh: { rows_written: 1, rows_deleted: 1 } },
      { lose: 'state' },
      { refresh: { mode: 'rescan', rows_written: 0, rows_deleted: 0 } },
    ],
  },

  stages_cannot_see_the_hidden_origin: {
    pipeline: [
      { $project: { _id: 0, a: 1, b: 1 } },
      { $match: { $or: [{ $expr: { $eq: [{ $size: { $objectToArray: '$$ROOT' } }, 2] } }, { a: '$$ROOT' }] } },
      { $match: { $jsonSchema: { additionalProperties: false, properties: { a: {}, b: {} } } } },
      { $set: { size: { $bsonSize: '$$CURRENT' }, text: { $literal: '$$ROOT' }, inner: { $let: { vars: { CURRENT: '$b' }, in: '$$CURRENT' } } } },
      { $replaceRoot: { newRoot: { whole: '$$ROOT' } } },
      { $addFields: { again: ['$$ROOT'] } },
    ],
    documents: [{ _id: 1, a: 1, b: 2 }, { _id: 2, a: 1 }, { _id: 3, a: '$$ROOT' }],
    steps: [{ refresh: { strategy: 'delta', rows_written: 2 } }, { update: [{ _id: 2 }, { $set: { b: { c: 1 } } }] }, { refresh: { mode: 'incremental', rows_written: 1 } }],
  },

  redact_reaches_into_the_id: {
    pipeline: [{ $redact: { $cond: [{ $eq: ['$secret', true] }, '$$PRUNE', '$$DESCEND'] } }],
    documents: [{ _id: { secret: true, n: 1 }, a: 1 }, { _id: 2, parts: [{ secret: true }, { b: 1 }] }, { _id: 3, secret: true }],
    steps: [
      { refresh: { strategy: 'delta', rows_written: 2 } },
      { update: [{ a: 1 }, { $set: { a: 2 } }] }, { update: [{ _id: 2 }, { $set: { secret: true } }] }, { update: [{ _id: 3 }, { $unset: { secret: 1 } }] },
      { refresh: { mode: 'incremental', rows_written: 2, rows_deleted: 1 } },
    ],
  },

  a_row_whose_id_changes_is_replaced: {
    pipeline: [{ $project: { n: 1, _id: '$code' } }],
    documents: [{ _id: 1, code: 'x', n: 1 }, { _id: 2, code: 'y', n: 2 }],
    settings: 'batch_size = 1',
    steps: [
      { refresh: {} },
      { update: [{ _id: 1 }, { $set: { code: 'y' } }] }, { update: [{ _id: 2 }, { $set: { code: 'z' } }] },
      { refresh: { rows_written: 2, rows_deleted: 1 } },
    ],
  },

  a_compound_custom_key: {
    pipeline: [{ $group: { _id: { sku: '$sku', at: '$at' }, n: { $sum: '$n' } } }, { $project: { _id: 0, sku: '$_id.sku', where: { at: '$_id.at' }, n: 1 } }],
    settings: "key = ['sku', 'where.at']",
    documents: [{ _id: 1, sku: 'a', at: 'x', n: 1 }, { _id: 2, sku: /a/, at: 'x', n: 1 }, { _id: 3, sku: 'a', n: 1 }],
    steps: [
      { refresh: { rows_written: 3 } },
      { indexes: ['_id_', 'sku_1_where.at_1'] },
      { update: [{}, { $inc: { n: 1 } }] },
      { refresh: { rows_written: 3, rows_deleted: 0 } },
      { define: { settings: "key = ['where.at', 'sku']" } },
      { refresh: { mode: 'rescan', rows_written: 0 } },
      { indexes: ['_id_', 'where.at_1_sku_1'] },
      { delete: { _id: 2 } },
      { refresh: { rows_written: 0, rows_deleted: 1 } },
    ],
  },

  a_regex_as_a_key_is_not_a_pattern: {
    pipeline: [{ $unset: '_id' }],
    settings: "key = 'k'",
    documents: [{ _id: 1, k: /a/, n: 1 }, { _id: 2, k: 'a', n: 1 }, { _id: 3, k: { $gt: '' }, n: 1 }],
    steps: [{ refresh: {} }, { update: [{ _id: { $ne: 2 } }, { $inc: { n: 1 } }] }, { refresh: { rows_written: 2, rows_deleted: 0 } }],
  },

  a_closing_merge_gives_target_and_key: {
    pipeline: [{ $project: { _id: 0, n: 1, k: 1 } }, { $merge: { into: 'v', on: 'n', whenMatched: 'replace' } }],
    oracle: [{ $project: { _id: 0, n: 1, k: 1 } }],
    steps: [{ fill: [0, 5] }, { refresh: { strategy: 'delta' } }, { indexes: ['_id_', 'n_1'] }, { delete: { _id: 1 } }, { refresh: { rows_deleted: 1 } }],
  },

  unique_values_swap_between_rows: {
    pipeline: [],
    settings: 'indexes = ["{ key: { n: 1 }, unique: true }"]',
    steps: [
      { fill: [0, 6] }, { refresh: {} },
      { update: [{}, [{ $set: { n: { $subtract: [5, '$n'] } } }]] },
      { refresh: { rows_written: 6, rows_deleted: 0 } },
      { define: { settings: 'indexes = ["{ key: { n: 1 }, unique: true }"]\nbatch_size = 2' } },
      { update: [{}, [{ $set: { n: { $subtract: [5, '$n'] } } }]] },
      { delete: { _id: 5 } }, { insert: [{ _id: -1, n: 5 }] },
      { refresh: { mode: 'incremental', rows_written: 6, rows_deleted: 1 } },
    ],
  },

  indexes_follow_the_configuration: {
    pipeline: [],
    settings: 'indexes = ["{ key: { n: -1 } }", "{ key: { note: \'text\' }, name: \'words\' }"]',
    steps: [
      { fill: [0, 3] }, { refresh: {} },
      { indexes: ['_id_', 'n_-1', 'words'] },
      { command: { createIndexes: 'v', indexes: [{ key: { k: 1 }, name: 'theirs' }] } },
      { define: { settings: 'indexes = ["{ key: { k: 1 } }", "{ key: { n: 1, k: 1 } }"]' } },
      { refresh: { mode: 'idle' } },
      { indexes: ['_id_', 'n_1_k_1', 'theirs'] },
      { define: { settings: '' } },
      { run: ['rebuild', 'v'] },
      { indexes: ['_id_', 'theirs'] },
    ],
  },

  a_capped_source: {
    create: { capped: true, size: 100000, max: 5 },
    pipeline: [{ $group: { _id: null, sum: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 5] },
      { run: ['explain'], json: { strategy: 'delta', warnings: 'is capped' } },
      { refresh: {} },
      { fill: [5, 8] },
      { refresh: { mode: 'incremental' } },
    ],
  },

  a_clustered_source: {
    create: { clusteredIndex: { key: { _id: 1 }, unique: true } },
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: 'batch_size = 70',
    steps: [
      { fill: [0, 500] }, { insert: [{ _id: 'text', k: 1, n: 1 }] },
      { refresh: { documents_read: 501 } },
      { delete: { _id: { $in: [7, 400] } } },
      { refresh: { mode: 'incremental' } },
    ],
  },

  a_ttl_source_is_warned_about: {
    pipeline: [],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { at: 1 }, name: 'ttl', expireAfterSeconds: 86400 }] } },
      { run: ['explain'], json: { warnings: 'TTL of 1d' } },
      { run: ['refresh'], says: 'TTL of 1d' },
    ],
  },

  an_empty_timestamp_stays_empty: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', at: { $max: '$inner.at' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: 1, inner: { at: Timestamp(0, 0) } }, { _id: 2, k: 2, inner: { at: Timestamp(1, 1) } }],
    steps: [
      { refresh: { rows_written: 2 } },
      { insert: [{ _id: 3, k: 1 }, { _id: 4, k: 4, inner: { at: Timestamp(0, 0) } }] }, { update: [{ _id: 2 }, { $set: { 'inner.at': Timestamp(0, 0) } }] },
      { refresh: { rows_written: 3 } },
    ],
  },

  text_that_looks_like_a_variable_in_a_query: {
    pipeline: [{ $match: { at: { $gte: '$$NOW' }, price: '$5' } }, { $lookup: { from: 'src', as: 'o', pipeline: [{ $match: { $or: [{ k: '$n' }] } }] } }],
    steps: [
      { run: ['explain'], says: "$match (stage 1) compares with the text '$$NOW'" },
      { run: ['explain'], says: "{ $expr: { $eq: ['$FIELD', '$n'] } }" },
      { define: { pipeline: [{ $match: { price: '$5', $expr: { $gte: ['$at', '$$NOW'] } } }] } }, { run: ['explain'], json: { warnings: [] } },
      { define: { pipeline: '[{ $match: { due: { $lt: new Date() } } }]' } },
      { run: ['explain'], exit: 2, says: "{ $match: { $expr: { $lt: ['$due', '$$NOW'] } } }" },
    ],
  },

  a_selective_filter_is_built_by_its_index: {
    pipeline: [{ $match: { k: 7, $expr: { $gt: ['$n', 100] } } }],
    steps: [
      { fill: [0, 20000, 200] }, { command: { createIndexes: 'src', indexes: [{ key: { k: 1 }, name: 'k' }] } },
      { kill: 'committed' }, { refresh: { mode: 'build', rows_written: 99 } },
      { lose: 'state' }, { refresh: { mode: 'rescan', documents_read: 100, rows_written: 0 } }, { examined_at_most: 500 },
      { update: [{ _id: 500 }, { $set: { k: 7 } }] }, { refresh: { rows_written: 1 } },
    ],
  },
}
