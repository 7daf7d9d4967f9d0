{
  division_by_zero: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: { $divide: [10, '$n'] } } } }],
    steps: [
      { fill: [1, 50] }, { refresh: {} },
      { update: [{}, { $inc: { n: -17 } }] },
      { fails: 'document with _id 17:' },
      { run: ['status'], json: { state: 'failed', error: '_id 17' } },
      { fails: 'document with _id 17:' },
      { update: [{ _id: 17 }, { $set: { n: 1 } }] },
      { run: ['refresh'], json: { mode: 'incremental' } },
      { refresh: {} },
      { run: ['status'], json: { state: 'fresh', error: null } },
    ],
  },

  a_broken_document_stops_a_build_where_it_is: {
    pipeline: [{ $set: { share: { $divide: [1, '$n'] } } }],
    steps: [
      { fill: [-1000, 10] },
      { fails: 'document with _id 0:' },
      { delete: { _id: 0 } },
      { refresh: { mode: 'build', documents_read: 9, rows_written: 1009 } },
    ],
  },

  a_rewritten_stage_still_fails: {
    pipeline: [{ $replaceRoot: { newRoot: '$inner' } }],
    documents: [{ _id: 1, inner: { a: 1 } }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 'missing' }] }, { fails: "document with _id 'missing'" },
      { update: [{ _id: 'missing' }, { $set: { inner: null } }] }, { fails: "document with _id 'missing'" },
      { update: [{ _id: 'missing' }, { $set: { inner: {} } }] }, { refresh: { rows_written: 1 } },
    ],
  },

  a_group_that_breaks_a_later_stage: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { share: { $divide: [1, '$sum'] } } }],
    steps: [
      { fill: [1, 30] }, { refresh: {} },
      { update: [{ k: 4 }, { $set: { n: 0 } }] }, { update: [{ k: 5 }, { $set: { n: 1 } }] },
      { fails: 'group with _id 4:' },
      { delete: { k: 4 } },
      { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  a_half_made_group_breaks_nothing: {
    pipeline: [{ $group: { _id: null, sum: { $sum: '$n' } } }, { $set: { share: { $divide: [1, '$sum'] } } }],
    settings: 'batch_size = 1',
    documents: [{ _id: 1, n: 0 }, { _id: 2, n: 1 }],
    steps: [{ refresh: {} }, { delete: { _id: 2 } }, { insert: [{ _id: 3, n: 2 }] }, { refresh: { rows_written: 1 } }],
  },

  an_array_as_id: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: 'A' }, { _id: 2, k: ['A', 'B'] }],
    steps: [
      { fails: "{ _id: ['A', 'B'] }: `_id` is an array" },
      { update: [{ _id: 2 }, { $set: { k: 'B' } }] }, { refresh: { mode: 'build' } },
      { insert: [{ _id: 3, k: [] }] }, { fails: '{ _id: [] }' },
      { delete: { _id: 3 } }, { refresh: { rows_written: 0 } },
    ],
  },

  undefined_as_id: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    strategies: ['delta'],
    documents: [{ _id: 1, k: 'A' }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, k: { $undefined: true } }] }, { fails: 'undefined' },
      { update: [{ _id: 2 }, { $set: { k: null } }] }, { refresh: { rows_written: 1 } },
    ],
  },

  two_rows_with_one_key: {
    pipeline: [{ $project: { _id: '$email' } }],
    documents: [{ _id: 1, email: 'a' }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, email: 'a' }] },
      { fails: "{ _id: 'a' } (from _id 1): another row, from _id 2, has the same key" },
      { delete: { _id: 1 } },
      { refresh: { rows_written: 0, rows_deleted: 0 } },
    ],
  },

  a_unique_index_on_the_target: {
    pipeline: [],
    steps: [
      { fill: [0, 3] }, { refresh: {} },
      { command: { createIndexes: 'v', indexes: [{ key: { n: 1 }, name: 'n', unique: true }] } },
      { insert: [{ _id: 3, n: 3 }, { _id: 4, n: 0 }] },
      { fails: 'cannot write the row { _id: 4 }: E11000' },
      { update: [{ _id: 0 }, { $set: { n: -1 } }] },
      { refresh: { rows_written: 3 } },
    ],
  },

  a_validator_on_the_target: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    steps: [
      { command: { create: 'v', validator: { sum: { $gte: 0 } } } },
      { fill: [0, 3] }, { refresh: { mode: 'build' } },
      { update: [{}, { $inc: { n: -1 } }] },
      { fails: 'cannot write the row { _id: 0 }' },
      { update: [{ _id: 0 }, { $set: { n: 0 } }] },
      { refresh: { rows_written: 2 } },
    ],
  },

  a_row_over_16_megabytes: {
    pipeline: [{ $set: { big: { $range: [0, '$n'] } } }],
    documents: [{ _id: 1, n: 1 }, { _id: 2, n: 2 }],
    steps: [
      { refresh: {} },
      { update: [{}, [{ $set: { n: { $cond: [{ $eq: ['$_id', 2] }, 1500000, 3] } } }]] },
      { fails: 'document with _id 2:' },
      { update: [{ _id: 2 }, { $set: { n: 5 } }] },
      { refresh: { rows_written: 2 } },
    ],
  },

  a_pipeline_that_the_server_rejects: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: ['$n', 1] } } }],
    steps: [
      { run: ['explain'], exit: 2, says: 'viewtide.toml:4: the server rejects the pipeline' },
      { define: { pipeline: [{ $match: {} }, { $grop: {} }, { $match: {} }] } },
      { run: ['refresh'], exit: 2, says: 'at $grop (stage 2)' },
      { run: ['status'], json: { state: 'new', as_of: null } },
    ],
  },
}
