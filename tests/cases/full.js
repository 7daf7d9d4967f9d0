{
  only_rows_that_differ_are_written: {
    pipeline: [{ $bucketAuto: { groupBy: '$n', buckets: 2, output: { sum: { $sum: '$k' } } } }],
    steps: [
      { fill: [0, 10] },
      { run: ['explain'], json: { strategy: 'full', reason: '$bucketAuto (stage 1)' } },
      { refresh: { strategy: 'full', mode: 'full', rows_written: 2 } },
      { refresh: { mode: 'idle' } },
      { update: [{ _id: 1 }, { $inc: { k: 1 } }] },
      { refresh: { mode: 'full', rows_written: 1, rows_deleted: 0 } },
      { insert: [{ _id: 1 }], in: 'unrelated' },
      { refresh: { mode: 'idle' } },
    ],
  },

  a_joined_collection_is_watched: {
    pipeline: [{ $lookup: { from: 'names', localField: 'k', foreignField: '_id', as: 'name' } }, { $unwind: '$name' }],
    strategy: 'full',
    steps: [
      { fill: [0, 4] },
      { refresh: { rows_written: 0 } },
      { insert: [{ _id: 1, name: 'one' }, { _id: 2, name: 'two' }], in: 'names' },
      { refresh: { mode: 'full', rows_written: 2 } },
      { insert: [{ _id: 1 }], in: 'unrelated' },
      { refresh: { mode: 'idle' } },
      { update: [{ _id: 1 }, { $set: { name: 'uno' } }], in: 'names' }, { delete: { _id: 2 }, in: 'names' },
      { refresh: { mode: 'full', rows_written: 1, rows_deleted: 1 } },
    ],
  },

  a_pipeline_that_reads_the_clock_is_never_skipped: {
    pipeline: [{ $match: { $expr: { $lt: ['$at', '$$NOW'] } } }],
    strategy: 'full',
    documents: [{ _id: 1, at: ISODate('2020-01-01') }, { _id: 2, at: ISODate('2999-01-01') }],
    steps: [{ refresh: { strategy: 'full' } }, { refresh: { mode: 'full', rows_written: 0 } }],
  },

  javascript_as_it_is_typed: {
    pipeline: "[{ $set: { twice: { $function: { body: function (n) { return /}/.test('}') ? n * 2 : 0 /* } */ }, args: ['$n'], lang: 'js' } } } }]",
    steps: [{ fill: [0, 3] }, { refresh: { strategy: 'full', reason: '$function', rows_written: 3 } }],
  },

  open_orders_are_settled_by_id: {
    pipeline: [{ $group: { _id: null, all: { $push: '$n' }, first: { $first: '$n' }, set: { $addToSet: '$n' } } }],
    oracle: [{ $sort: { _id: 1 } }, { $group: { _id: null, all: { $push: '$n' }, first: { $first: '$n' }, set: { $addToSet: '$n' } } }, { $set: { set: { $sortArray: { input: '$set', sortBy: 1 } } } }],
    strategy: 'full',
    documents: [{ _id: 3, n: 'c' }, { _id: 1, n: 'x' }, { _id: 2, n: 'b' }],
    steps: [
      { refresh: {} },
      { rows: [{ _id: null, all: ['x', 'b', 'c'], first: 'x', set: ['b', 'c', 'x'] }] },
      { delete: { _id: 1 } }, { insert: [{ _id: 1, n: 'x' }] },
      { refresh: { mode: 'full', rows_written: 0 } },
      { update: [{}, { $set: { set: ['x', 'c', 'b'] } }], in: 'v' },
      { run: ['verify'], says: 'exact' },
    ],
  },

  rows_without_an_id_keep_theirs: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $project: { _id: 0, n: 1 } }, { $sort: { n: 1 } }],
    strategy: 'full',
    steps: [
      { fill: [0, 20] }, { refresh: { rows_written: 10 } },
      { fill: [20, 21] }, { refresh: { rows_written: 1, rows_deleted: 0 } },
      { define: { pipeline: [{ $count: 'n' }] } }, { refresh: { rows_written: 1, rows_deleted: 10 } },
      { fill: [21, 22] }, { refresh: { rows_written: 1, rows_deleted: 0 } },
    ],
  },

  a_pipeline_with_its_own_documents: {
    pipeline: [{ $match: { _id: -1 } }, { $unionWith: { pipeline: [{ $documents: [{ a: 1 }, { a: 1 }, { a: 2 }] }] } }],
    steps: [{ refresh: { rows_written: 3 } }],
  },

  a_collation_is_inherited: {
    create: { collation: { locale: 'en', strength: 2 } },
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    documents: [{ _id: 1, k: 'paris' }, { _id: 2, k: 'PARIS' }],
    settings: 'batch_size = 1',
    strategy: 'full',
    steps: [
      { refresh: { strategy: 'full', rows_written: 1 } },
      { rows: [{ n: 2 }], after: [{ $match: { _id: 'Paris' } }] },
      { delete: { _id: 1 } },
      { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  a_standalone_server: {
    servers: ['standalone'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    steps: [
      { fill: [0, 12] },
      { refresh: { strategy: 'full', reason: 'standalone', rows_written: 10 } },
      { delete: { _id: { $in: [1, 5] } } },
      { kill: 'rows_sent' },
      { refresh: { rows_written: 0 } },
      { define: { strategy: 'delta' } },
      { run: ['refresh'], exit: 2, says: 'standalone server has no change stream' },
    ],
  },

  a_mongodb_view_as_source: {
    create: { viewOn: 'base', pipeline: [{ $match: { n: { $gt: 1 } } }] },
    pipeline: [{ $group: { _id: null, n: { $sum: '$n' } } }],
    strategy: 'full',
    steps: [
      { insert: [{ n: 1 }, { n: 2 }], in: 'base' }, { refresh: { strategy: 'full' } },
      { insert: [{ n: 3 }], in: 'base' }, { refresh: { rows_written: 1 } },
    ],
  },

  a_time_series_source: {
    create: { timeseries: { timeField: 'at', metaField: 'sensor' } },
    pipeline: [{ $group: { _id: '$sensor', n: { $sum: '$n' } } }],
    documents: [{ at: ISODate('2024-01-01'), sensor: 'a', n: 1 }],
    steps: [
      { refresh: { strategy: 'full', reason: 'time-series' } },
      { insert: [{ at: ISODate('2024-01-02'), sensor: 'a', n: 2 }] }, { refresh: { rows_written: 1 } },
    ],
  },

  a_joined_time_series: {
    pipeline: [{ $lookup: { from: 'readings', localField: 'k', foreignField: 'sensor', as: 'found' } }, { $project: { total: { $sum: '$found.n' } } }],
    strategy: 'delta',
    steps: [
      { fill: [0, 3] }, { command: { create: 'readings', timeseries: { timeField: 'at', metaField: 'sensor' } } },
      { insert: [{ at: ISODate('2024-01-01'), sensor: 1, n: 1 }], in: 'readings' },
      { run: ['refresh'], exit: 2, says: 'time-series collection, which has no change stream. With "auto" it is kept' },
      { run: ['status'], json: { state: 'new' } }, { rows: [] },
      { define: { strategy: 'auto' } },
      { refresh: { strategy: 'full', reason: 'readings is a time-series collection', rows_written: 3 } },
      { insert: [{ at: ISODate('2024-01-02'), sensor: 2, n: 2 }], in: 'readings' }, { refresh: { mode: 'full', rows_written: 1 } },
    ],
  },

  a_search_needs_the_deployments_support: {
    pipeline: [{ $search: { text: { query: 'a', path: 'k' } } }],
    steps: [
      { run: ['explain'], json: { strategy: 'full', warnings: '$search (stage 1) needs a deployment with search' } },
      { run: ['refresh'], exit: 2, says: 'the server rejects the pipeline at $search' },
    ],
  },

  a_text_search: {
    pipeline: [{ $match: { $text: { $search: 'red' } } }, { $project: { _id: 0, note: 1, score: { $meta: 'textScore' } } }],
    documents: [{ _id: 1, note: 'red shoes' }, { _id: 2, note: 'blue shoes' }],
    steps: [{ command: { createIndexes: 'src', indexes: [{ key: { note: 'text' }, name: 't' }] } }, { refresh: { reason: '$text', rows_written: 1 } }],
  },

  a_broken_document_is_named: {
    pipeline: [{ $set: { share: { $divide: [1, '$n'] } } }, { $sample: { size: 1000 } }],
    steps: [{ fill: [-300, 300] }, { fails: 'document with _id 0:' }, { delete: { _id: 0 } }, { refresh: { rows_written: 599 } }],
  },

  switching_strategy_rewrites_nothing: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 30] }, { refresh: { strategy: 'delta' } },
      { define: { strategy: 'full' } }, { refresh: { mode: 'full', rows_written: 0 } },
      { delete: { _id: 3 } }, { refresh: { rows_written: 1 } },
      { define: { strategy: 'delta' } }, { refresh: { mode: 'rescan', rows_written: 0 } },
    ],
  },

  a_text_index_is_replaced: {
    pipeline: [{ $match: { $text: { $search: 'harbour' } } }],
    documents: [{ _id: 1, title: 'harbour', body: 'boats' }, { _id: 2, title: 'boats', body: 'harbour' }],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { title: 'text' }, name: 'words' }] } },
      { refresh: { rows_written: 1 } }, { refresh: { mode: 'idle' } },
      { command: { dropIndexes: 'src', index: 'words' } }, { command: { createIndexes: 'src', indexes: [{ key: { body: 'text' }, name: 'words' }] } },
      { refresh: { rows_written: 1, rows_deleted: 1 } }, { refresh: { mode: 'idle' } },
    ],
  },

  no_repair_is_claimed_that_does_not_hold: {
    pipeline: [{ $set: { audit: { seen: '$$NOW' } } }],
    steps: [
      { fill: [0, 2] }, { run: ['refresh'] },
      { run: ['verify', '--repair', 'v'], exit: 3, json: { repaired: false } },
      { define: { pipeline: [{ $set: { draw: { $rand: {} } } }] } },
      { run: ['verify', '--repair', 'v'], exit: 3, says: 'differs again: $set (stage 1) uses $rand' },
      { define: { pipeline: [{ $match: { $expr: { $lt: ['$n', '$$NOW'] } } }] } },
      { run: ['verify', '--repair', 'v'], json: { repaired: true } }, { run: ['verify'] },
    ],
  },

  a_collation_is_taken_out: {
    pipeline: "db.src.aggregate([{ $group: { _id: '$city' } }], { collation: { locale: 'fr', strength: 1 } })",
    documents: [{ _id: 1, city: 'Nîmes' }, { _id: 2, city: 'nimes' }],
    steps: [
      { refresh: { rows_written: 1 } },
      { define: { pipeline: [{ $group: { _id: '$city' } }] } }, { fails: 'viewtide drop --delete-target v' },
      { fails: "collation { locale: 'fr'" },
      { run: ['drop', '--delete-target', 'v'] }, { refresh: { mode: 'build', rows_written: 2 } },
    ],
  },
}
