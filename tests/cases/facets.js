// $facet, and the other stages that look as if they needed their whole input.
{
  a_dashboard: {
    pipeline: [
      { $match: { n: { $gte: 0 } } },
      { $facet: {
        count: [{ $count: 'n' }],
        by_k: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }, { $sort: { sum: -1, _id: 1 } }],
        newest: [{ $sort: { n: -1 } }, { $limit: 2 }, { $lookup: { from: 'names', localField: 'k', foreignField: '_id', as: 'name' } }],
        none: [{ $match: { k: 'none' } }],
      } },
    ],
    steps: [
      { command: { create: 'names' } },
      { refresh: { strategy: 'delta', rows_written: 1 } }, { rows: [{ count: [], by_k: [], newest: [], none: [] }] },
      { fill: [0, 2000] }, { refresh: { rows_written: 1, rows_deleted: 0 } },
      { update: [{ _id: 5 }, { $set: { n: 5000 } }] }, { refresh: { mode: 'incremental', rows_written: 1 } }, { examined_at_most: 20 },
      { insert: [{ _id: 5, name: 'five' }], in: 'names' }, { refresh: { rows_written: 1 } }, { examined_at_most: 20 },
      { delete: {} }, { kill: 'propagated' }, { refresh: { rows_written: 1, rows_deleted: 0 } },
    ],
  },

  the_shared_order_breaks_a_facets_ties: {
    pipeline: [{ $sort: { n: -1 } }, { $facet: { page: [{ $skip: 1 }, { $limit: 2 }], by_k: [{ $sort: { k: 1 } }, { $limit: 3 }] } }],
    oracle: [{ $sort: { n: -1 } }, { $facet: { page: [{ $skip: 1 }, { $limit: 2 }], by_k: [{ $sort: { k: 1, n: -1 } }, { $limit: 3 }] } }],
    steps: [{ fill: [0, 30, 3] }, { refresh: { strategy: 'delta' } }, { update: [{ _id: 0 }, { $set: { n: 99 } }] }, { refresh: { documents_read: 2 } }],
  },

  a_document_that_breaks_one_facet_leaves_all: {
    pipeline: [{ $facet: { before: [{ $count: 'n' }], shares: [{ $group: { _id: null, n: { $sum: { $divide: [6, '$n'] } } } }], after: [{ $match: { k: { $gte: 0 } } }, { $count: 'n' }] } }],
    oracle: [{ $match: { n: { $ne: 0 } } }, { $facet: { before: [{ $count: 'n' }], shares: [{ $group: { _id: null, n: { $sum: { $divide: [6, '$n'] } } } }], after: [{ $match: { k: { $gte: 0 } } }, { $count: 'n' }] } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [0, 4] }, { refresh: { quarantined: 1 } },
      { update: [{ _id: 1 }, { $set: { n: 0 } }] }, { kill: 'committed:2' }, { refresh: { quarantined: 2 } },
      { update: [{ n: 0 }, { $set: { n: 6 } }] }, { refresh: { quarantined: 0 } },
    ],
  },

  a_group_that_breaks_one_facet_leaves_that: {
    pipeline: [{ $group: { _id: '$k', n: { $min: '$n' } } }, { $facet: { all: [{ $count: 'n' }], shares: [{ $project: { n: { $divide: [2, '$n'] } } }] } }],
    oracle: [{ $limit: 1 }, { $replaceWith: { $literal: { all: [{ n: 2 }], shares: [{ _id: 1, n: 2.0 }] } } }],
    settings: "on_error = 'quarantine'",
    steps: [{ fill: [0, 2] }, { refresh: { quarantined: 1 } }],
  },

  a_lone_skip: {
    pipeline: [{ $sort: { n: 1, _id: 1 } }, { $skip: 3 }],
    steps: [
      { fill: [0, 1000] }, { refresh: { strategy: 'delta', rows_written: 997 } },
      { update: [{ _id: 500 }, { $set: { n: -1 } }] }, { refresh: { documents_read: 1, rows_written: 1, rows_deleted: 1 } },
      { update: [{ _id: 0 }, { $set: { k: 'skipped' } }] }, { refresh: { rows_written: 0 } },
      { delete: { _id: 500 } }, { kill: 'caught_up' }, { refresh: { rows_written: 0, rows_deleted: 1 } },
    ],
  },

  densify_goes_by_partition: {
    pipeline: [{ $densify: { field: 'n', partitionByFields: ['k'], range: { step: 50, bounds: 'partition' } } }, { $unset: '_id' }],
    steps: [
      { fill: [0, 500, 100] }, { run: ['explain'], json: { strategy: 'delta', steps: 'the touched partitions of $densify' } }, { refresh: { rows_written: 900 } },
      { insert: [{ k: 7, n: 507 }] }, { refresh: { documents_read: 1, rows_written: 2, rows_deleted: 0 } },
      { delete: { k: 8 } }, { refresh: { rows_written: 0, rows_deleted: 9 } },
    ],
  },

  densify_gives_its_range_only_for_no_input_at_all: {
    pipeline: [{ $densify: { field: 'n', partitionByFields: ['k'], range: { step: 1, bounds: [0, 3] } } }, { $unset: '_id' }],
    steps: [{ refresh: {} }, { fill: [0, 2] }, { refresh: {} }, { delete: { k: 0 } }, { refresh: {} }, { delete: {} }, { refresh: {} }],
  },

  rows_with_no_id_keep_those_that_full_gave_them: {
    pipeline: [{ $sort: { n: 1 } }, { $skip: 1 }, { $project: { _id: 0, k: 1 } }],
    strategy: 'full',
    steps: [
      { fill: [0, 9, 2] }, { refresh: {} },
      { define: { strategy: 'delta' } }, { kill: 'outbox_durable' }, { refresh: { rows_written: 0, rows_deleted: 0 } },
      { update: [{ _id: 3 }, { $set: { n: 3.5 } }] }, { refresh: { rows_written: 0 } },
      { update: [{ _id: 4 }, { $set: { k: 7 } }] }, { delete: { _id: 5 } }, { refresh: { rows_written: 1, rows_deleted: 1 } },
      { lose: 'state' }, { refresh: { mode: 'rescan', rows_written: 0, rows_deleted: 0 } },
    ],
  },

  densify_spans_all_partitions: {
    pipeline: [{ $densify: { field: 'n', partitionByFields: ['k'], range: { step: 1, bounds: 'full' } } }, { $unset: '_id' }],
    steps: [
      { insert: [{ _id: 0, k: 0, n: 0 }, { k: 0, n: 4 }, { k: 1, n: 2 }] },
      { run: ['explain'], json: { strategy: 'delta', steps: 'the touched partitions of $densify' } }, { refresh: { rows_written: 10 } },
      { insert: [{ k: 0, n: 5 }] }, { refresh: { documents_read: 1, rows_written: 2 } },
      { insert: [{ k: 2, n: 4 }] }, { refresh: { rows_written: 6 } },
      { delete: { _id: 0 } }, { kill: 'recomputed' }, { refresh: { rows_written: 0, rows_deleted: 6 } },
      { define: { pipeline: [{ $densify: { field: 'n', range: { step: 1, bounds: 'full' } } }] } },
      { run: ['explain'], json: { strategy: 'delta', warnings: 'has no partition' } },
    ],
  },
}
