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

  a_ranked_partition_past_16_mb: {
    pipeline: [
      { $setWindowFields: { partitionBy: { $lt: ['$n', 0] }, sortBy: { n: 1 }, output: { rank: { $rank: {} } } } },
      { $unset: 'long' },
    ],
    steps: [
      { fill: [-3, 150] },
      { update: [{}, [{ $set: { long: { $reduce: { input: { $range: [0, 17] }, initialValue: { $toString: { $abs: { $mod: ['$n', 10] } } }, in: { $concat: ['$$value', '$$value'] } } } } }]] },
      { refresh: { strategy: 'delta', rows_written: 153 } },
      { delete: { _id: 147 } }, { refresh: { rows_written: 2, rows_deleted: 1 } }, { examined_at_most: 6 },
    ],
  },

  a_frame_past_16_mb: {
    pipeline: [
      { $setWindowFields: { partitionBy: { $lt: ['$n', 0] }, sortBy: { n: 1 }, output: { total: { $sum: '$n', window: { documents: [-140, 0] } } } } },
      { $unset: 'long' },
    ],
    steps: [
      { fill: [-3, 150] },
      { update: [{}, [{ $set: { long: { $reduce: { input: { $range: [0, 17] }, initialValue: { $toString: { $abs: { $mod: ['$n', 10] } } }, in: { $concat: ['$$value', '$$value'] } } } } }]] },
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

  an_append_to_a_running_total_costs_its_own_row: {
    pipeline: [{ $setWindowFields: { sortBy: { n: 1 }, output: {
      total: { $sum: { $divide: ['$n', 10] }, window: { documents: ['unbounded', 'current'] } },
      whole: { $sum: { $ifNull: ['$big', '$k'] }, window: { documents: ['unbounded', 0] } },
      rows: { $count: {}, window: { documents: ['unbounded', 'current'] } },
      most: { $max: '$k', window: { documents: ['unbounded', 'current'] } },
    } } }],
    steps: [
      { fill: [0, 40000] }, { refresh: { mode: 'build' } },
      { fill: [40000, 40001] }, { refresh: { rows_written: 1 } }, { sent_at_most: 5 },
      { update: [{ _id: { $in: [39990, 39991] } }, { $set: { big: 2000000000 } }] }, { refresh: { rows_written: 11 } }, { sent_at_most: 15 },
      { insert: [{ n: 50000.1, big: -2000000000 }, { n: 50001.7, big: -2000000000 }] }, { refresh: { rows_written: 2 } },
      { delete: { _id: 39995 } }, { kill: 'recomputed' }, { refresh: { rows_deleted: 1, rows_written: 7 } },
      { insert: [{ n: 50002, big: Decimal128('0.1') }, { n: 50003, big: 0.5 }] }, { refresh: { rows_written: 2 } },
      { insert: [{ n: 50004, big: 0.25 }] }, { refresh: { rows_written: 1 } },
      { delete: { _id: 3 } }, { refresh: { rows_deleted: 1 } },
    ],
  },

  a_change_in_a_moving_average_costs_its_frame: {
    pipeline: [{ $setWindowFields: { partitionBy: { $mod: ['$_id', 2] }, sortBy: { n: 1 }, output: {
      by_rows: { $avg: '$k', window: { documents: [-3, 1] } }, by_range: { $sum: '$k', window: { range: [-10, 0] } },
    } } }],
    steps: [
      { fill: [0, 5000] }, { refresh: { mode: 'build' } },
      { fill: [5000, 5001] }, { refresh: { rows_written: 2 } }, { sent_at_most: 25 },
      { update: [{ _id: 100 }, { $set: { k: 99 } }] }, { delete: { _id: 3000 } }, { refresh: { rows_deleted: 1 } }, { sent_at_most: 60 },
      { update: [{ _id: 200 }, { $set: { n: 4000.5 } }] }, { refresh: { mode: 'incremental' } }, { sent_at_most: 60 },
      { update: [{ _id: 7 }, { $set: { n: 'text' } }] }, { fails: 'the group with _id 1' },
      { update: [{ _id: 7 }, { $set: { n: 7 } }] }, { refresh: { mode: 'incremental' } },
    ],
  },

  explain_gives_each_stages_cost_and_warns_of_a_cliff: {
    pipeline: [{ $match: { k: 1 } }, { $setWindowFields: { sortBy: { n: 1 }, output: { rank: { $rank: {} } } } }],
    steps: [
      { run: ['explain'], json: { costs: '$match (stage 1): that document' } },
      { run: ['explain'], json: { warnings: 'in $setWindowFields (stage 2), one changed document costs all rows of its old and its new partition' } },
    ],
  },
}
