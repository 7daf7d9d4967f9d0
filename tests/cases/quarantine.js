{
  documents_that_break_the_pipeline: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: { $toInt: '$k' }, sum: { $sum: { $divide: [60, '$n'] } } } }],
    oracle: [{ $match: { n: { $ne: 0 }, k: { $ne: 'x' } } }, { $group: { _id: { $toInt: '$k' }, sum: { $sum: { $divide: [60, '$n'] } } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [0, 6] },
      { refresh: { quarantined: 1, rows_written: 5 } },
      { update: [{ _id: 1 }, { $set: { n: 0 } }] }, { update: [{ _id: 2 }, { $set: { k: 'x' } }] }, { update: [{ _id: 3 }, { $set: { n: 6 } }] },
      { refresh: { quarantined: 3, rows_written: 1, rows_deleted: 2 } },
      { run: ['status'], json: { state: 'incomplete', quarantined: 3, quarantine: "kind: 'document', id: 2" } },
      { run: ['status'], says: 'in quarantine: the pipeline fails on the document with _id 1: ' },
      { run: ['verify'], exit: 5, json: { missing: 0, extra: 0, quarantined: 3 } },
      { run: ['rebuild', 'v'], exit: 5, json: { quarantined: 3 } },
      { delete: { _id: 0 } }, { update: [{ _id: 2 }, { $set: { k: 2 } }] },
      { refresh: { quarantined: 1, rows_written: 1 } },
      { define: { settings: "on_error = 'halt'" } }, { fails: 'document with _id 1:' },
      { update: [{ _id: 1 }, { $set: { n: 1 } }] },
      { refresh: { quarantined: 0 } },
      { run: ['status'], json: { state: 'fresh', quarantine: [] } },
    ],
  },

  under_a_watermark_a_mend_needs_no_stamp: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: { $divide: [60, '$n'] } } } }],
    oracle: [{ $match: { n: { $ne: 0 } } }, { $group: { _id: '$k', sum: { $sum: { $divide: [60, '$n'] } } } }],
    settings: "on_error = 'quarantine'\n[sources.src]\nwatermark = '_id'",
    steps: [
      { fill: [0, 6] }, { refresh: { quarantined: 1 } },
      { update: [{ _id: 0 }, { $set: { n: 1 } }] }, { refresh: { quarantined: 0, rows_written: 1 } },
    ],
  },

  rows_that_the_target_refuses: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    oracle: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $match: { sum: { $gte: 0 }, _id: { $not: { $type: 'array' } } } }],
    settings: "on_error = 'quarantine'\nbatch_size = 3",
    steps: [
      { command: { create: 'v', validator: { sum: { $gte: 0 } } } },
      { fill: [0, 8] }, { refresh: {} },
      { update: [{}, { $inc: { n: -2 } }] }, { insert: [{ _id: 'list', k: [1], n: 1 }] },
      { refresh: { quarantined: 3 } },
      { run: ['status'], says: 'validation' },
      { delete: { _id: 'list' } }, { refresh: { quarantined: 2 } },
      { command: { collMod: 'v', validator: {} } },
      { define: { oracle: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }] } },
      { refresh: { quarantined: 0, rows_written: 2 } },
    ],
  },

  duplicate_keys_and_unique_values_in_a_first_build: {
    strategies: ['delta', 'full'],
    pipeline: [{ $project: { _id: '$k', n: 1 } }],
    oracle: [{ $match: { good: true } }, { $project: { _id: '$k', n: 1 } }],
    settings: "on_error = 'quarantine'\nindexes = ['{ key: { n: 1 }, unique: true }']",
    documents: [{ _id: 1, k: 'a', n: 1, good: true }, { _id: 2, k: 'b', n: 1 }, { _id: 3, k: 'c', n: 3 }, { _id: 4, k: 'c', n: 4 }, { _id: 5, k: 'd', n: 5, good: true }],
    steps: [
      { refresh: { quarantined: 2, rows_written: 2 } },
      { delete: { _id: { $in: [1, 3] } } }, { update: [{}, { $set: { good: true } }] },
      { refresh: { quarantined: 0, rows_written: 2, rows_deleted: 1 } },
    ],
  },

  a_group_that_breaks_a_later_stage: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $set: { share: { $divide: [1, '$sum'] } } }],
    oracle: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $match: { sum: { $ne: 0 } } }, { $set: { share: { $divide: [1, '$sum'] } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [0, 6] }, { refresh: { quarantined: 1, rows_written: 5 } },
      { insert: [{ _id: 'minus', k: 3, n: -3 }] }, { refresh: { quarantined: 2, rows_deleted: 1 } },
      { fill: [10, 14] }, { refresh: { quarantined: 0 } },
    ],
  },

  a_rejection_survives_a_crash: {
    pipeline: [{ $set: { share: { $divide: [1, '$n'] } } }],
    oracle: [{ $match: { n: { $ne: 0 } } }, { $set: { share: { $divide: [1, '$n'] } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [1, 4] }, { refresh: {} }, { fill: [0, 1] },
      { kill: 'outbox_durable' },
      { run: ['status'], json: { quarantined: 0 } },
      { refresh: { changes: 0, quarantined: 1 } },
    ],
  },

  a_pipeline_that_fails_on_everything_halts: {
    pipeline: [{ $set: { share: { $divide: ['$n', { $subtract: ['$n', '$n'] }] } } }],
    settings: "on_error = 'quarantine'",
    steps: [{ fill: [0, 1001] }, { fails: 'The quarantine is full' }],
  },

  verify_leaves_out_what_the_view_does: {
    pipeline: [
      { $unionWith: { coll: 'other', pipeline: [{ $set: { n: { $toInt: '$n' } } }] } },
      { $group: { _id: '$k', n: { $sum: '$n' }, all: { $mergeObjects: '$extra' } } },
      { $setWindowFields: { partitionBy: '$n', sortBy: { _id: 1 }, output: { share: { $sum: { $divide: [12, { $subtract: ['$n', 2] }] } } } } },
      { $project: { each: { $divide: [12, { $subtract: ['$n', 3] }] } } },
    ],
    oracle: [{ $match: { _id: { $in: [4, 5] } } }, { $project: { each: { $divide: [12, { $subtract: ['$n', 3] }] } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [1, 6] }, { update: [{ _id: 1 }, { $set: { extra: 'no document' } }] }, { insert: [{ _id: 4, k: 4, n: 'x' }], in: 'other' },
      { refresh: { strategy: 'delta', quarantined: 4 } },
      { run: ['verify'], exit: 5, json: { rows: 2, quarantined: 4 } },
      { delete: { _id: 5 }, in: 'v' }, { run: ['verify'], exit: 3, json: { missing: 1, extra: 0 } },
    ],
  },

  a_refused_row_whose_id_is_made_up: {
    strategies: ['delta', 'full'],
    pipeline: [{ $project: { _id: 0, n: 1 } }],
    oracle: [{ $match: { n: { $gt: 0 } } }, { $project: { _id: 0, n: 1 } }],
    settings: "on_error = 'quarantine'",
    steps: [{ command: { create: 'v', validator: { n: { $gt: 0 } } } }, { fill: [0, 3] }, { refresh: { quarantined: 1 } }],
  },

  rows_that_an_index_cannot_take: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$_id', at: { $max: '$at' }, a: { $max: '$a' }, b: { $max: '$b' }, language: { $max: '$language' } } }],
    settings: "on_error = 'quarantine'\nindexes = ['{ key: { at: \"2dsphere\" } }', '{ key: { a: 1, b: 1 } }', '{ key: { words: \"text\" } }']",
    documents: [{ _id: 1, language: 'en' }],
    steps: [
      { run: ['refresh'] },
      { insert: [{ _id: 2, language: 'en', at: 'here' }, { _id: 3, language: 'en', a: [1], b: [2] }, { _id: 4, language: 'elvish' }] },
      { run: ['refresh'], exit: 5, json: { quarantined: 3 } },
    ],
  },

  an_entry_is_tried_again_only_when_it_changes_or_on_request: {
    pipeline: [{ $group: { _id: null, sum: { $sum: { $divide: [60, '$k'] } } } }],
    oracle: [{ $match: { k: { $ne: 0 } } }, { $group: { _id: null, sum: { $sum: { $divide: [60, '$k'] } } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [0, 100, 2] }, { refresh: { quarantined: 50 } },
      { insert: [{ k: 2 }] }, { refresh: { quarantined: 50, documents_read: 1 } }, { examined_at_most: 3 },
      { update: [{ _id: 0 }, { $set: { k: 3 } }] }, { refresh: { quarantined: 49, documents_read: 1 } },
      { run: ['refresh', '--retry'], exit: 5, json: { quarantined: 49, documents_read: 49 } },
    ],
  },
}
