{
  any_accumulator_and_every_kind_of_write: {
    strategies: ['bucket'],
    pipeline: [
      { $match: { n: { $gte: 0 } } },
      { $sort: { n: -1 } },
      { $group: { _id: '$k', all: { $push: '$n' }, top: { $first: '$_id' }, spread: { $stdDevPop: '$n' } } },
      { $set: { size: { $size: '$all' } } },
    ],
    steps: [
      { fill: [0, 30] },
      { refresh: { strategy: 'bucket', mode: 'build', rows_written: 10 } },
      { update: [{ _id: 1 }, { $set: { k: 2 } }] }, { lose: 'state' },
      { refresh: { mode: 'incremental', changes: 1, rows_written: 2 } },
      { delete: { k: 3 } }, { update: [{ k: 4 }, { $set: { n: -1 } }] }, { update: [{ _id: 5 }, { k: 'new', n: 5 }] }, { lose: 'state' },
      { refresh: { mode: 'incremental', rows_written: 2, rows_deleted: 2 } },
      { update: [{ _id: 6 }, { $set: { k: 'B' } }] }, { update: [{ _id: 6 }, { $set: { k: 'C' } }] },
      { refresh: { mode: 'incremental', rows_written: 2 } },
    ],
  },

  null_missing_and_odd_keys: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { a: '$k', b: '$sub.j' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1 }, { _id: 2, k: null }, { _id: 3, k: '$k', sub: { j: /x/ } }, { _id: 4, k: ['a'], sub: [{ j: 1 }] }, { _id: 5, k: 'a', sub: { j: 1 } }],
    steps: [
      { refresh: { rows_written: 5 } },
      { delete: { _id: 1 } }, { insert: [{ _id: 6, k: ['a'], sub: [{ j: 1 }] }, { _id: 7, k: '$k', sub: { j: /x/ } }, { _id: 8, k: 'a', sub: { j: 1.0 } }] },
      { refresh: { mode: 'incremental', rows_written: 3, rows_deleted: 1 } },
      { delete: {} }, { refresh: { rows_deleted: 4 } },
    ],
  },

  the_row_with_a_null_key_is_written_too: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    documents: [{ _id: 1 }, { _id: 2, k: 'a' }],
    steps: [
      { refresh: { rows_written: 2 } },
      { insert: [{ _id: 3, k: null }] }, { refresh: { rows_written: 1 } },
      { delete: { k: null } }, { refresh: { rows_deleted: 1 } },
      { define: { pipeline: [{ $group: { _id: null, n: { $sum: 1 } } }] } },
      { run: ['explain'], json: { warnings: 'every change reads the whole source' } },
      { refresh: { mode: 'rescan' } }, { delete: {} }, { refresh: { rows_deleted: 1 } },
    ],
  },

  a_compound_key_uses_its_index: {
    strategies: ['bucket'],
    pipeline: [
      { $set: { shop: '$k', shelf: { $ifNull: ['$note', 0] } } },
      { $group: { _id: { shop: '$shop', sku: '$sku' }, sum: { $sum: '$n' } } },
      { $match: { sum: { $gt: 0 } } },
      { $project: { _id: 0, shop: '$_id.shop', item: { sku: '$_id.sku' }, sum: 1 } },
    ],
    settings: "key = ['shop', 'item.sku']",
    steps: [
      { fill: [1, 4000] }, { update: [{}, [{ $set: { sku: { $mod: ['$n', 101] } } }]] },
      { run: ['explain'], json: { warnings: 'createIndex({ k: 1, sku: 1 })' } },
      { command: { createIndexes: 'src', indexes: [{ key: { k: 1, sku: 1 }, name: 'both' }] } },
      { run: ['explain'], json: { warnings: [] } },
      { refresh: {} },
      { update: [{ _id: 7 }, { $set: { n: -100000 } }] }, { update: [{ _id: 8 }, { $unset: { sku: 1 } }] },
      { reads_at_most: 60 },
    ],
  },

  unwound_keys_use_a_multikey_index: {
    strategies: ['bucket'],
    pipeline: [{ $unwind: '$items' }, { $group: { _id: '$items.sku', units: { $sum: '$items.n' } } }],
    steps: [
      { fill: [0, 2000] }, { update: [{}, [{ $set: { items: [{ sku: '$n', n: 1 }, { sku: { $add: ['$n', 1] }, n: 2 }] } }]] },
      { command: { createIndexes: 'src', indexes: [{ key: { 'items.sku': 1 }, name: 'sku' }] } },
      { refresh: {} },
      { update: [{ _id: 0 }, { $pop: { items: -1 } }] }, { reads_at_most: 30 },
      { update: [{ _id: { $in: [5, 6] } }, { $push: { items: 'no sku' } }] }, { refresh: { mode: 'incremental' } },
    ],
  },

  days_by_date_trunc_in_a_time_zone: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { day: { $dateTrunc: { date: '$at', unit: 'day', timezone: 'Europe/Berlin' } }, k: '$k' }, sum: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 6000] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-03-01'), { $multiply: ['$n', 3600000] }] } } }]] },
      { insert: [{ _id: 'id', k: 2, n: 1, at: ObjectId('660900000000000000000000') }, { _id: 'none', k: 1, n: 1 }] },
      { run: ['explain'], json: { warnings: 'createIndex({ k: 1, at: 1 })' } },
      { command: { createIndexes: 'src', indexes: [{ key: { k: 1, at: 1 }, name: 'both' }] } },
      { refresh: {} },
      { update: [{ _id: { $in: [722, 741, 5758, 5782, 'none'] } }, { $inc: { n: 1 } }] }, { reads_at_most: 100 },
      { delete: { _id: { $in: ['none', 0, 10, 20] } } }, { refresh: { rows_deleted: 2 } },
    ],
  },

  hours_by_date_to_string_when_clocks_go_back: {
    strategies: ['bucket'],
    pipeline: [{ $set: { hour: { $dateToString: { date: '$at', format: '%d.%m.%Y %H', timezone: 'Europe/Berlin' } } } }, { $group: { _id: '$hour', sum: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 3000] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-10-26'), { $multiply: ['$n', 900000] }] } } }]] },
      { command: { createIndexes: 'src', indexes: [{ key: { at: 1 }, name: 'at' }] } },
      { refresh: {} },
      { update: [{ _id: 96 }, { $inc: { n: 1 } }] }, { reads_at_most: 40 },
      { delete: { _id: 103 } }, { reads_at_most: 60 },
    ],
  },

  months_by_text_and_days_by_parts: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { $dateToString: { date: '$at', format: '%Y-%m' } }, sum: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 3000] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-03-01'), { $multiply: ['$n', 21600000] }] } } }]] },
      { command: { createIndexes: 'src', indexes: [{ key: { at: 1 }, name: 'at' }] } },
      { refresh: {} },
      { update: [{ _id: 123 }, { $inc: { n: 1 } }] }, { reads_at_most: 140 },
      { define: { pipeline: [{ $group: { sum: { $sum: '$n' }, _id: {
        d: { $dayOfMonth: { date: '$at', timezone: 'America/New_York' } }, m: { $month: { date: '$at', timezone: 'America/New_York' } },
        y: { $year: { date: '$at', timezone: 'America/New_York' } } } } }] } },
      { refresh: { mode: 'rescan' } },
      { update: [{ _id: { $in: [37, 989] } }, { $inc: { n: 1 } }] }, { reads_at_most: 30 },
      { define: { pipeline: [{ $group: { _id: { $month: '$at' }, sum: { $sum: '$n' } } }] } },
      { run: ['rebuild', '--yes', 'v'] }, { delete: { _id: 5 } }, { refresh: { mode: 'incremental', rows_written: 1 } },
    ],
  },

  partitions_of_a_window: {
    strategies: ['bucket'],
    pipeline: [{ $setWindowFields: { partitionBy: '$k', sortBy: { _id: 1 }, output: { total: { $sum: '$n', window: { documents: ['unbounded', 'current'] } } } } }],
    steps: [
      { fill: [0, 500] }, { command: { createIndexes: 'src', indexes: [{ key: { k: 1 }, name: 'k' }] } },
      { refresh: { rows_written: 500 } },
      { run: ['explain'], json: { missing_indexes: "getCollection(\\'v\\').createIndex({ k: 1 })" } },
      { update: [{ _id: 11 }, { $set: { k: 2 } }] }, { delete: { _id: 12 } },
      { reads_at_most: 220 },
    ],
  },

  what_cannot_be_cut_into_buckets_is_refused: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $set: { _id: { $toString: '$_id' } } }],
    steps: [
      { run: ['refresh'], exit: 2, says: "cannot be traced to its bucket, since no field of it holds '$k'" },
      { define: { pipeline: [{ $match: {} }] } }, { run: ['explain'], exit: 2, says: 'no $group or $setWindowFields' },
      { define: { pipeline: [{ $group: { _id: '$k' } }, { $limit: 1 }] } }, { run: ['explain'], exit: 2, says: '$limit (stage 2) reaches beyond one bucket' },
      { define: { pipeline: [{ $group: { _id: '$k' } }, { $project: { _id: 0, k: '$_id' } }] } }, { run: ['explain'], exit: 2, says: 'set `key`' },
      { define: { pipeline: [{ $unwind: '$items' }, { $setWindowFields: { partitionBy: '$items', output: { n: { $count: {} } } } }] } },
      { run: ['explain'], exit: 2, says: 'add `items` to `key`' },
      { run: ['status'], json: { state: 'new' } },
    ],
  },

  pre_images_are_needed_on_a_stream: {
    strategies: ['bucket'],
    create: {},
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    steps: [
      { fill: [0, 20] },
      { run: ['explain'], says: "runCommand({ collMod: 'src', changeStreamPreAndPostImages: { enabled: true } })" },
      { fails: 'collMod' },
      { command: { collMod: 'src', changeStreamPreAndPostImages: { enabled: true } } }, { refresh: {} },
      { command: { collMod: 'src', changeStreamPreAndPostImages: { enabled: false } } }, { delete: { k: 1 } },
      { command: { collMod: 'src', changeStreamPreAndPostImages: { enabled: true } } },
      { refresh: { mode: 'rescan', reason: 'pre-image', rows_written: 0, rows_deleted: 1 } },
    ],
  },

  guards_hold_for_buckets_too: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$n', k: { $max: '$k' } } }],
    steps: [
      { fill: [0, 300] }, { insert: [{ _id: 0, k: 0, comment: 'by hand' }], in: 'v' },
      { fails: '--adopt' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, says: 'never writes (comment)' },
      { run: ['rebuild', '--yes', 'v'] },
      { define: { pipeline: [{ $match: { k: 0 } }, { $group: { _id: '$n', k: { $max: '$k' } } }] } },
      { fails: 'would delete 270 of the 300 rows' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_written: 0, rows_deleted: 270 } },
    ],
  },

  a_stamp_moves_only_with_its_row: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$k', max: { $max: '$n' } } }, { $set: { updated: '$$NOW' } }],
    ignore: ['updated'],
    steps: [
      { fill: [0, 20] }, { refresh: {} },
      { update: [{ _id: { $in: [1, 12] } }, { $inc: { n: 1 } }] }, { refresh: {} },
      { rows: [{ rows: 9 }, { rows: 1 }], after: [{ $group: { _id: '$updated', rows: { $sum: 1 } } }, { $unset: '_id' }] },
    ],
  },

  a_time_series_source: {
    strategies: ['bucket'],
    servers: ['replica_set', 'standalone'],
    create: { timeseries: { timeField: 'at', metaField: 'sensor' } },
    pipeline: [{ $group: { _id: { sensor: '$sensor', hour: { $dateTrunc: { date: '$at', unit: 'hour' } } }, mean: { $avg: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'\nlookback = '10m'",
    documents: [{ at: ISODate('2024-01-01T09:10Z'), sensor: 'a', n: 1 }, { at: ISODate('2024-01-01T10:05Z'), sensor: 'b', n: 1 }],
    steps: [
      { refresh: { mode: 'build', rows_written: 2 } },
      { insert: [{ at: ISODate('2024-01-01T09:58Z'), sensor: 'a', n: 2 }, { at: ISODate('2024-01-01T11:00Z'), sensor: 'b', n: 3 }] },
      { refresh: { mode: 'incremental', rows_written: 2 } },
      { command: { drop: 'src' } }, { command: { create: 'src', timeseries: { timeField: 'at', metaField: 'sensor' } } },
      { insert: [{ at: ISODate('2023-01-01'), sensor: 'a', n: 1 }] },
      { refresh: { mode: 'rescan', reason: 'source was replaced' } },
      { define: { strategy: 'delta' } },
      { run: ['refresh'], exit: 2, says: 'strategy = "bucket" can follow it' },
    ],
  },

  frozen_rows_outlive_their_source: {
    strategies: ['bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: { $dateToString: { date: '$sold', format: '%Y-%m-%d' } }, sum: { $sum: '$n' } } }],
    settings: "time_field = 'sold'\nfreeze_after = '7d'\n[sources.src]\nwatermark = 'at'\nsweep = 'always'",
    documents: [{ _id: 1, n: 1, sold: ISODate('2020-01-01'), at: 1 }, { _id: 2, n: 2, sold: ISODate('2020-01-02'), at: 2 }, { _id: 3, n: 4, sold: ISODate('2999-01-01'), at: 3 }],
    steps: [
      { refresh: { mode: 'build', rows_written: 3, late_changes: 0 } },
      { delete: { _id: 1 } }, { update: [{ _id: { $gt: 1 } }, { $inc: { n: 10, at: 10 } }] },
      { run: ['refresh'], json: { rows_written: 1, rows_deleted: 0, late_changes: 1 } },
      { run: ['refresh'], json: { late_changes: 0 } },
      { run: ['verify', '--repair', 'v'], json: { missing: 0, extra: 0, different: 0, rows: 1, frozen: 2 } },
      { run: ['rebuild', '--yes', 'v'], json: { rows_written: 0, rows_deleted: 0 } },
      { run: ['status'], says: '1 late change to frozen buckets' },
      { run: ['backfill', 'v', '--from', '2020-01-01', '--to', '2021-01-01'], json: { rows_written: 0, rows_deleted: 0 } },
      { rows: [{ _id: '2020-01-01', sum: 1 }, { _id: '2020-01-02', sum: 2 }, { _id: '2999-01-01', sum: 14 }] },
      { run: ['backfill', 'v', '--thaw', '--from', '2020-01-02', '--to', '2020-01-03'], json: { rows_written: 1, rows_deleted: 0 } },
      { rows: [{ _id: '2020-01-01', sum: 1 }, { _id: '2020-01-02', sum: 12 }, { _id: '2999-01-01', sum: 14 }] },
      { run: ['backfill', 'v', '--thaw', '--from', '2020-01-01', '--to', '2020-01-02'], json: { rows_deleted: 1 } },
    ],
  },

  no_edit_loses_frozen_rows_unasked: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { day: { $dateTrunc: { date: '$sold', unit: 'day' } } }, n: { $sum: 1 } } }],
    settings: "time_field = 'sold'\nfreeze_after = '7d'",
    documents: [{ _id: 1, sold: ISODate('2020-01-01') }, { _id: 2, sold: ISODate('2020-01-02') }],
    steps: [
      { refresh: {} }, { delete: { _id: 1 } },
      { define: { settings: "time_field = 'sold'\nfreeze_after = '5000w'" } },
      { run: ['rebuild', 'v'], json: { rows_deleted: 0 } }, { run: ['verify'] },
      { define: { settings: '' } }, { fails: 'has frozen rows' },
      { define: { settings: "time_field = 'sold'\nfreeze_after = '7d'", pipeline: [{ $group: { _id: { date: { $dateTrunc: { date: '$sold', unit: 'day' } } }, n: { $sum: 1 } } }] } },
      { fails: 'has frozen rows' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_written: 1, rows_deleted: 2 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  what_is_frozen_stays_in_quarantine: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$sold', unit: 'day' } }, n: { $sum: { $divide: [1, '$n'] } } } }],
    settings: "time_field = 'sold'\nfreeze_after = '7d'\non_error = 'quarantine'",
    documents: [{ _id: 1, n: 0, sold: ISODate('2020-01-01') }, { _id: 2, n: -1, sold: ISODate('2020-01-02') }],
    steps: [
      { command: { create: 'v', validator: { n: { $gt: 0 } } } },
      { run: ['refresh'], exit: 5, json: { quarantined: 2 } },
      { run: ['refresh'], exit: 5, json: { quarantined: 2 } },
      { run: ['rebuild', 'v'], exit: 5, json: { quarantined: 2 } },
      { update: [{}, { $set: { n: 1 } }] },
      { run: ['backfill', 'v', '--thaw', '--from', '2020', '--to', '2021'], json: { quarantined: 0, rows_written: 2 } },
    ],
  },

  an_index_in_the_way_is_no_fault_of_a_bucket: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $project: { _id: 0, k: '$_id', n: 1 } }],
    settings: "key = ['k']\non_error = 'quarantine'",
    steps: [
      { fill: [0, 3] }, { insert: [{ _id: 'theirs', k: 1, n: 5 }], in: 'v' },
      { command: { createIndexes: 'v', indexes: [{ key: { k: 1 }, name: 'k_1' }] } },
      { run: ['refresh', '--adopt', 'v'], exit: 1, says: 'cannot create the index' },
      { rows: [{ _id: 'theirs', k: 1, n: 5 }] },
    ],
  },

  many_buckets_are_merged_side_by_side: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$n', k: { $max: '$k' } } }],
    steps: [
      { fill: [0, 500] }, { refresh: {} },
      { update: [{}, { $inc: { k: 1 } }] }, { insert: [{ _id: 'null', k: 1 }] }, { delete: { _id: 7 } },
      { refresh: { mode: 'incremental', rows_written: 500, rows_deleted: 1 } },
    ],
  },

  freezing_must_come_before_expiry: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$sold', unit: 'day' } } } }],
    settings: "time_field = 'sold'\nfreeze_after = '7d'",
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { sold: 1 }, name: 'ttl', expireAfterSeconds: 7 * 86400 }] } },
      { run: ['refresh'], exit: 2, says: "the source's TTL of 7d" },
      { define: { settings: "time_field = 'sold'\nfreeze_after = '6d'" } }, { run: ['explain'], json: { warnings: [] } },
      { define: { pipeline: [{ $group: { _id: '$k' } }] } }, { run: ['explain'], exit: 2, says: 'needs buckets of time' },
    ],
  },

  halting_names_the_document_or_the_bucket: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: { $divide: [1, '$n'] } } } }],
    steps: [
      { fill: [0, 20] }, { fails: 'document with _id 0:' },
      { delete: { _id: 0 } }, { refresh: { mode: 'build' } },
      { update: [{ _id: 5 }, { $set: { n: 0 } }] }, { fails: 'document with _id 5:' },
      { update: [{ _id: 5 }, { $set: { n: 5 } }] }, { insert: [{ _id: 'list', n: 1, k: [1] }] }, { fails: 'a key cannot be an array' },
      { delete: { _id: 'list' } }, { refresh: { mode: 'incremental' } },
    ],
  },
}
