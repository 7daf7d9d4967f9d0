{
  correcting_an_amount_rewrites_two_rows: {
    pipeline: [{ $setWindowFields: { partitionBy: '$account', sortBy: { at: 1 }, output: { total: { $sum: '$n', window: { documents: ['unbounded', 'current'] } } } } }],
    documents: [{ _id: 'a', account: 1, at: 1, n: 5 }, { _id: 'b', account: 1, at: 2, n: 8 }, { _id: 'c', account: 1, at: 3, n: 2 }],
    steps: [
      { run: ['explain'], json: { strategy: 'delta', warnings: 'orders its window by { at: 1 }, which can tie' } },
      { insert: [{ _id: 'd', account: 2, at: 1, n: 1 }] }, { refresh: { rows_written: 4 } },
      { rows: [{ total: 5 }, { total: 13 }, { total: 15 }], after: [{ $match: { account: 1 } }, { $project: { total: 1 } }] },
      { update: [{ _id: 'b' }, { $set: { n: 9 } }] }, { refresh: { mode: 'incremental', documents_read: 1, rows_written: 2 } },
      { update: [{ _id: 'a' }, { $set: { account: 2, at: 0 } }] }, { kill: 'recomputed' }, { refresh: { rows_written: 4, rows_deleted: 0 } },
    ],
  },

  many_outputs_are_not_rewritten_for_nothing: {
    pipeline: [{ $setWindowFields: { partitionBy: '$k', sortBy: { n: 1 }, output: {
      rank: { $rank: {} }, near: { $sum: '$n', window: { range: [-10, 0] } }, before: { $shift: { output: '$n', by: -1 } },
      least: { $min: '$n' }, number: { $documentNumber: {} },
    } } }],
    steps: [
      { fill: [0, 500] }, { refresh: { rows_written: 500 } },
      { insert: [{ _id: 500, k: 0, n: 500 }] }, { refresh: { rows_written: 1 } }, { examined_at_most: 6 },
      { lose: 'state' }, { refresh: { mode: 'rescan', rows_written: 0 } },
    ],
  },

  rows_keep_their_made_ids_when_one_is_put_before_them: {
    pipeline: [{ $setWindowFields: { sortBy: { n: 1, _id: 1 }, output: { next: { $shift: { output: '$n', by: 1 } } } } }, { $unset: '_id' }],
    steps: [
      { run: ['explain'], json: { warnings: 'has no partition' } },
      { fill: [1, 20] }, { refresh: {} }, { fill: [0, 1] }, { refresh: { rows_written: 1, rows_deleted: 0 } },
    ],
  },

  a_window_hands_on_its_order: {
    pipeline: [
      { $setWindowFields: { partitionBy: '$k', sortBy: { n: -1 }, output: { n: { $sum: '$n', window: { documents: ['unbounded', 'current'] } } } } },
      { $group: { _id: null, all: { $push: '$n' } } },
    ],
    steps: [{ fill: [0, 9, 3] }, { refresh: {} }, { update: [{ _id: 0 }, { $set: { n: 20 } }] }, { refresh: { rows_written: 1 } }],
  },

  a_partition_past_16_mb: {
    pipeline: [
      { $setWindowFields: { partitionBy: { $lt: ['$n', 0] }, sortBy: { n: 1 }, output: { total: { $sum: '$n', window: { documents: ['unbounded', 'current'] } } } } },
      { $unset: 'long' },
    ],
    steps: [
      { fill: [-3, 150] },
      { update: [{}, [{ $set: { long: { $reduce: { input: { $range: [0, 17] }, initialValue: 'x', in: { $concat: ['$$value', '$$value'] } } } } }]] },
      { refresh: { strategy: 'delta', rows_written: 153 } },
      { delete: { _id: 147 } }, { refresh: { rows_written: 2, rows_deleted: 1 } }, { examined_at_most: 6 },
    ],
  },

  a_broken_partition_is_set_aside: {
    pipeline: [{ $setWindowFields: { partitionBy: '$k', sortBy: { n: 1 }, output: { near: { $sum: 1, window: { range: [-1, 1] } } } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [0, 6, 2] }, { refresh: {} },
      { insert: [{ _id: 9, k: 1, n: 'text' }] }, { define: { oracle: [{ $match: { k: 0 } }, { $set: { near: 1 } }] } },
      { refresh: { quarantined: 1, rows_deleted: 3 } }, { run: ['status'], says: 'the group with _id 1' },
      { delete: { _id: 9 } }, { define: { oracle: [{ $set: { near: 1 } }] } }, { refresh: { quarantined: 0, rows_written: 3 } },
    ],
  },

  a_facet_after_a_group: {
    pipeline: [
      { $group: { _id: '$k', total: { $sum: '$n' } } },
      { $facet: { best: [{ $sort: { total: -1 } }, { $limit: 2 }], count: [{ $count: 'groups' }] } },
    ],
    steps: [
      { run: ['explain'], json: { strategy: 'delta', warnings: 'allowDiskUse lifts neither' } },
      { refresh: { rows_written: 1 } }, { fill: [0, 500] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { delete: { _id: 499 } }, { refresh: { rows_written: 1 } }, { examined_at_most: 6 },
      { delete: {} }, { refresh: { rows_written: 1, rows_deleted: 0 } },
    ],
  },

  gaps_are_filled_from_stored_rows: {
    pipeline: [
      { $group: { _id: '$k', total: { $sum: '$n' } } }, { $project: { _id: 0, day: '$_id', total: 1 } },
      { $densify: { field: 'day', range: { step: 1, bounds: 'full' } } },
      { $fill: { sortBy: { day: 1 }, output: { total: { method: 'locf' }, note: { value: 'none' } } } },
    ],
    settings: "key = 'day'",
    steps: [
      { fill: [0, 500] }, { delete: { k: { $in: [3, 4] } } }, { refresh: { strategy: 'delta', rows_written: 10 } },
      { delete: { _id: 2 } }, { refresh: { rows_written: 3 } }, { examined_at_most: 6 },
    ],
  },

  automatic_buckets_and_a_skip: {
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $sort: { total: 1 } }, { $skip: 2 }, { $bucketAuto: { groupBy: '$total', buckets: 2 } }],
    steps: [{ fill: [0, 500] }, { refresh: { strategy: 'delta' } }, { delete: { _id: 499 } }, { refresh: { mode: 'incremental' } }, { examined_at_most: 6 }],
  },

  even_buckets_over_the_source_run_in_full: {
    pipeline: [{ $facet: { halves: [{ $bucketAuto: { groupBy: '$n', buckets: 2 } }] } }],
    steps: [{ fill: [0, 3] }, { refresh: { strategy: 'full', reason: '$bucketAuto (stage 1) of `halves` in $facet (stage 1) needs its whole input' } }],
  },
}
