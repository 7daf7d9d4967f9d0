{
  edits_soft_deletes_and_ties: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $match: { deleted: { $ne: true } } }, { $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "batch_size = 4\n[sources.src]\nwatermark = 'at'\nlookback = '0s'\nsweep = 'never'",
    steps: [
      { refresh: { mode: 'build', rows_written: 0 } },
      { fill: [0, 25] }, { update: [{}, { $set: { at: ISODate('2024-01-01') } }] },
      { refresh: { mode: 'incremental', rows_written: 10 } },
      { insert: [{ _id: 'tie', k: 0, n: 1, at: ISODate('2024-01-01') }] },
      { refresh: { changes: 26, rows_written: 1 } },
      { update: [{ k: 3 }, { $set: { deleted: true, at: ISODate('2024-01-02') } }] },
      { refresh: { rows_written: 0, rows_deleted: 1, slice: "to: { mark: ISODate('2024-01-02T00:00:00.000Z')" } },
      { run: ['history'], says: '2024-01-01T00:00:00.000Z  2024-01-02T00:00:00.000Z' },
      { update: [{ _id: 3 }, { $set: { deleted: false, at: ISODate('2024-01-03') } }] },
      { refresh: { changes: 3, rows_written: 1 } },
    ],
  },

  cost_follows_the_change: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$g', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    steps: [
      { fill: [0, 5000] }, { update: [{}, [{ $set: { g: { $mod: ['$n', 500] }, at: { $toDate: { $multiply: ['$n', Long('3600000')] } } } }]] },
      { run: ['explain'], json: { missing_indexes: "getCollection(\\'src\\').createIndex({ at: 1 })" } },
      { command: { createIndexes: 'src', indexes: [{ key: { at: 1 }, name: 'at' }, { key: { g: 1 }, name: 'g' }] } },
      { run: ['explain'], json: { missing_indexes: [] } },
      { refresh: {} },
      { update: [{ _id: 7 }, { $inc: { n: 1 }, $currentDate: { at: true } }] },
      { reads_at_most: 80 },
    ],
  },

  a_late_commit_is_found_by_the_lookback_or_by_repair: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, k: 'a', n: 1, at: ISODate('2024-01-01T12:00:05Z') }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, k: 'b', n: 2, at: ISODate('2024-01-01T12:00:00Z') }] },
      { refresh: { rows_written: 1 } },
      { insert: [{ _id: 3, k: 'c', n: 4, at: ISODate('2024-01-01T11:00:00Z') }] },
      { run: ['refresh'], json: { rows_written: 0 } },
      { run: ['verify'], exit: 3, json: { missing: 1 } },
      { run: ['verify', '--repair', 'v'] },
      // Had only the target been mended, this would bring the drift back.
      { insert: [{ _id: 4, k: 'c', n: 8, at: ISODate('2024-01-01T12:01:00Z') }] },
      { refresh: { mode: 'incremental' } },
    ],
  },

  a_stamp_in_the_future_hides_nothing: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, k: 'a', n: 1, at: ISODate('2024-01-01') }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, k: 'b', n: 2, at: ISODate('2099-01-01') }] },
      { refresh: { rows_written: 1, odd_stamps: 'future: 1' } },
      { update: [{ _id: 1 }, { $inc: { n: 1 }, $currentDate: { at: true } }] },
      { run: ['refresh'], says: 'in the future in 1' },
      { refresh: {} },
      { run: ['status'], says: '1 document with an odd stamp: future' },
    ],
  },

  missing_and_mixed_stamps_are_read_and_reported: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$_id', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, n: 1, at: ISODate('2024-01-01') }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, n: 1 }, { _id: 3, n: 1, at: null }, { _id: 4, n: 1, at: '2024-01-02' }, { _id: 5, n: 1, at: 1704153600 }, { _id: 6, n: 1, at: Timestamp(1, 1) }] },
      { run: ['refresh'], says: 'missing in 2 documents, of another type in 3' },
      { update: [{ _id: { $gt: 1 } }, { $inc: { n: 1 } }] },
      { refresh: { rows_written: 5 } },
    ],
  },

  stamps_as_iso_text: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$_id', n: { $sum: 1 } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 0, at: '2024-01-01T11:00:00.000Z' }, { _id: 1, at: '2024-01-01T12:00:00.000Z' }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, at: '2024-01-01T11:59:00.000Z' }, { _id: 3, at: '2024-01-01T13:00:00Z' }] },
      { refresh: { changes: 3, rows_written: 2 } },
      { insert: [{ _id: 4, at: '2099-01-01T00:00:00Z' }, { _id: 5, at: '01/02/2024' }] },
      { refresh: { changes: 3, rows_written: 2, odd_stamps: "other_type: 1, future: 1" } },
    ],
  },

  stamps_as_epoch_numbers: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$_id', n: { $sum: 1 } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 0, at: 1704100000000 }, { _id: 1, at: 1704110400000 }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, at: 1704110340000.5 }, { _id: 3, at: 1704114000000 }, { _id: 4, at: 4070908800000 }, { _id: 5, at: 1704114000 }] },
      { refresh: { changes: 5, rows_written: 4, odd_stamps: "other_type: 1, future: 1" } },
    ],
  },

  stamps_as_a_sequence: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$_id', n: { $sum: 1 } } }],
    settings: "[sources.src]\nwatermark = 'version'\nlookback = 2",
    documents: [{ _id: 0, version: 1 }, { _id: 1, version: 10 }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, version: Long('8') }, { _id: 3, version: Decimal128('11') }] },
      { refresh: { changes: 3, rows_written: 2 } },
      { define: { settings: "[sources.src]\nwatermark = 'version'\nlookback = '2m'" } },
      { run: ['refresh'], exit: 2, says: 'must be a plain number' },
    ],
  },

  stamps_as_timestamps: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$_id', n: { $sum: 1 } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 0, at: Timestamp(1704100000, 1) }, { _id: 1, at: Timestamp(1704110400, 5) }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, at: Timestamp(1704110399, 9) }, { _id: 3, at: Timestamp(1704114000, 1) }] },
      { refresh: { changes: 3, rows_written: 2 } },
    ],
  },

  stamps_that_do_not_sort_by_time_are_refused: {
    pipeline: [],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, at: '31/01/2024' }],
    steps: [{ fails: "holds values like '31/01/2024'" }],
  },

  the_id_or_the_business_date_shows_inserts_only: {
    pipeline: [],
    settings: "[sources.src]\nwatermark = '_id'",
    documents: [{ _id: ObjectId('65b9f0c2a1d4e3b2c1a09f87') }],
    steps: [
      { run: ['explain'], json: { strategy: 'delta', warnings: 'inserts only' } },
      { refresh: {} }, { insert: [{ n: 1 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { define: { settings: "time_field = 'sold'\n[sources.src]\nwatermark = 'sold'" } },
      { run: ['explain'], json: { warnings: 'inserts only' } },
    ],
  },

  a_mark_is_never_reused: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$_id', n: { $sum: 1 } } }],
    settings: "[sources.src]\nwatermark = 'a'",
    documents: [{ _id: 1, a: ISODate('2025-01-01'), b: ISODate('2020-01-01') }],
    steps: [
      { refresh: {} },
      { define: { settings: "[sources.src]\nwatermark = 'b'" } },
      { refresh: { mode: 'rescan' } },
      { insert: [{ _id: 2, b: ISODate('2021-01-01') }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { command: { drop: 'src' } }, { insert: [{ _id: 3, b: ISODate('2010-01-01') }] },
      { refresh: { mode: 'rescan', reason: 'source was replaced' } },
      { insert: [{ _id: 4, b: ISODate('2011-01-01') }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
    ],
  },

  the_mark_waits_for_publishing: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, k: 1, n: 1, at: ISODate('2024-01-01') }],
    steps: [
      { command: { create: 'v', validator: { sum: { $gt: 0 } } } }, { refresh: {} },
      { insert: [{ _id: 2, k: 2, n: -1, at: ISODate('2024-02-01') }] },
      { fails: 'cannot write' },
      { insert: [{ _id: 3, k: 3, n: 1, at: ISODate('2024-03-01') }] },
      { command: { collMod: 'v', validator: {} } },
      { refresh: { rows_written: 2 } },
    ],
  },

  a_hard_delete_goes_by_its_tombstone: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $match: { paid: true } }, { $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'\nsweep = 'never'\ntombstones = { collection = 'gone', id = 'order', watermark = 'when' }",
    documents: [{ _id: 1, k: 'a', n: 1, paid: true, at: ISODate('2020-01-01') }, { _id: 2, k: 'b', n: 1, paid: true, at: ISODate('2021-01-01') }, { _id: 3, k: 'c', n: 1, paid: true, at: ISODate('2024-01-01') }],
    steps: [
      { refresh: {} },
      { delete: { _id: 1 } }, { insert: [{ order: 1, k: 'a', when: ISODate('2024-02-01') }], in: 'gone' },
      { refresh: { mode: 'incremental', rows_deleted: 1 } },
      // Without the key's field, `bucket` has to sweep to find the row.
      { delete: { _id: 2 } }, { insert: [{ order: 2, when: ISODate('2024-03-01') }], in: 'gone' },
      { refresh: { mode: 'incremental', rows_deleted: 1 } },
      { insert: [{ order: '3', when: ISODate('2024-04-01') }], in: 'gone' },
      { run: ['refresh'], says: "has the type of the tombstone's '3'" },
      { run: ['status'], says: 'a hard delete with no tombstone goes unseen until `verify --repair`' },
    ],
  },

  a_document_that_stops_reaching_the_group_leaves_it: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $match: { deleted: null } }, { $unwind: '$items' }, { $set: { share: { $divide: [1, '$items'] } } }, { $group: { _id: '$k', sum: { $sum: '$share' } } }],
    settings: "[sources.src]\nwatermark = 'at'\nsweep = 'never'\ntombstones = { collection = 'gone', id = 'order', watermark = 'at' }",
    documents: [{ _id: 1, k: 1, items: [1], at: 1 }, { _id: 2, k: 2, items: [1], at: 2 }, { _id: 3, k: 3, items: [1], at: 3 }, { _id: 4, k: 4, items: [1], at: 4 }],
    steps: [
      { refresh: {} },
      { update: [{ _id: 1 }, { $set: { items: [], at: 5 } }] }, { update: [{ _id: 2 }, { $set: { deleted: true, items: [0], at: 6 } }] },
      { delete: { _id: 3 } }, { insert: [{ order: 3, k: 3, at: 7 }], in: 'gone' },
      { refresh: { mode: 'incremental', rows_deleted: 3 } },
    ],
  },

  a_hard_delete_goes_by_the_sweep: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$k', max: { $max: '$n' } } }],
    settings: "batch_size = 3\n[sources.src]\nwatermark = 'n'",
    steps: [
      { fill: [0, 30] }, { insert: [{ _id: 'text', k: 'last', n: 0 }] }, { refresh: {} },
      { delete: { $or: [{ k: { $in: [0, 4, 'last'] } }, { _id: 25 }] } },
      { run: ['refresh'], json: { rows_deleted: 0 } },
      { run: ['status'], json: { hard_delete_unseen_seconds: 3600.0 }, says: 'swept_at' },
      { run: ['status'], says: 'a hard delete can go unseen for 1h' },
      { define: { settings: "batch_size = 3\n[sources.src]\nwatermark = 'n'\nsweep = 'always'" } },
      { refresh: { mode: 'incremental', rows_written: 1, rows_deleted: 3 } },
    ],
  },

  a_standalone_is_refused_with_the_way_that_works: {
    servers: ['standalone'],
    strategies: ['delta', 'bucket'],
    create: {},
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 3] },
      { run: ['refresh'], exit: 2, says: 'can be followed by a `watermark` under [sources.src]' },
      { run: ['status'], json: { state: 'new' } }, { rows: [] },
      { define: { settings: "[sources.src]\nwatermark = 'n'" } }, { refresh: { mode: 'build', rows_written: 3 } },
    ],
  },

  a_time_series_is_refused_with_the_way_that_works: {
    strategies: ['delta', 'bucket'],
    create: { timeseries: { timeField: 'at', metaField: 'sensor' } },
    pipeline: [{ $group: { _id: '$sensor', sum: { $sum: '$n' } } }],
    documents: [{ at: ISODate('2024-01-01'), sensor: 'a', n: 1 }],
    steps: [
      { run: ['refresh'], exit: 2, says: 'a `watermark` under [sources.src], with strategy = "bucket"' },
      { run: ['status'], json: { state: 'new' } }, { rows: [] },
      { define: { strategy: 'bucket', settings: "[sources.src]\nwatermark = 'at'" } }, { refresh: { mode: 'build', rows_written: 1 } },
    ],
  },

  a_mongodb_view_is_followed_by_the_stamps_under_it: {
    servers: ['replica_set', 'standalone'],
    create: { viewOn: 'base', pipeline: [{ $match: { n: { $gt: 1 } } }] },
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    strategy: 'bucket',
    settings: "[sources.src]\nwatermark = 'n'\nsweep = 'always'",
    steps: [
      { fill: [0, 20], in: 'base' },
      { run: ['refresh'], exit: 2, says: 'is a MongoDB view; name its collection as the source' },
      { run: ['status'], json: { state: 'new' } }, { rows: [] },
      { define: { strategy: 'delta' } }, { refresh: { mode: 'build', rows_written: 10 } },
      { fill: [20, 22], in: 'base' }, { delete: { _id: 5 }, in: 'base' }, { refresh: { mode: 'incremental', rows_written: 3 } },
    ],
  },

  a_backfill_of_a_day_of_23_hours: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$sold', unit: 'day', timezone: 'Europe/Berlin' } }, sum: { $sum: '$n' } } }],
    settings: "time_field = 'sold'\nbatch_size = 2\n[sources.src]\nwatermark = 'at'\nlookback = '0s'",
    documents: [
      { _id: 1, n: 1, sold: ISODate('2024-03-30T22:59:59Z'), at: 1 }, { _id: 2, n: 1, sold: ISODate('2024-03-30T23:00:00Z'), at: 1 },
      { _id: 3, n: 1, sold: ISODate('2024-03-31T12:00:00Z'), at: 1 }, { _id: 4, n: 1, sold: ISODate('2024-03-31T21:59:59Z'), at: 1 },
      { _id: 5, n: 1, sold: ISODate('2024-03-31T22:00:00Z'), at: 1 }, { _id: 6, n: 0, sold: ISODate('2025-01-01'), at: 2 },
    ],
    steps: [
      { refresh: {} },
      { update: [{ at: 1 }, { $inc: { n: 1 } }] },
      { run: ['backfill', 'v', '--from', '2024-03-31T00:00+01:00', '--to', '2024-04-01T00:00+02:00'], json: { mode: 'incremental' } },
      { rows: [{ sum: 1 }, { sum: 6 }, { sum: 1 }, { sum: 0 }], after: [{ $unset: '_id' }] },
      { run: ['backfill', 'v', '--from', '2024', '--to', '2025'] },
      { refresh: { rows_written: 0 } },
    ],
  },

  a_backfill_reads_its_range_again: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$sold', unit: 'day', timezone: 'Europe/Berlin' } }, sum: { $sum: '$n' } } }],
    settings: "time_field = 'sold'\nbatch_size = 2\n[sources.src]\nwatermark = 'at'\nlookback = '0s'",
    documents: [
      { _id: 1, n: 1, sold: ISODate('2024-10-26T21:59:59Z'), at: 1 }, { _id: 2, n: 1, sold: ISODate('2024-10-26T22:00:00Z'), at: 1 },
      { _id: 3, n: 1, sold: ISODate('2024-10-27T12:00:00Z'), at: 1 }, { _id: 4, n: 1, sold: ISODate('2024-10-27T22:59:59Z'), at: 1 },
      { _id: 5, n: 1, sold: ISODate('2024-10-27T23:00:00Z'), at: 1 }, { _id: 6, n: 0, sold: ISODate('2025-01-01'), at: 2 },
    ],
    steps: [
      { refresh: {} },
      { update: [{ at: 1 }, { $inc: { n: 1 } }] },
      { run: ['backfill', 'v', '--from', '27/10/2024', '--to', '2025-01-01'], exit: 2, says: '--from 27/10/2024 does not suit' },
      { run: ['backfill', 'v', '--from', '2024-10-27T00:00+02:00', '--to', '2024-10-28T00:00+01:00'], json: { mode: 'incremental' } },
      { rows: [{ sum: 1 }, { sum: 6 }, { sum: 1 }, { sum: 0 }], after: [{ $unset: '_id' }] },
      { run: ['status'], json: { checkpoint: 'mark: 2' } },
      { run: ['backfill', 'v', '--from', '2024', '--to', '2025'] },
      { refresh: { rows_written: 0 } },
      { define: { settings: "time_field = 'solld'\n[sources.src]\nwatermark = 'at'" } },
      { run: ['backfill', 'v', '--from', '2024', '--to', '2025'], exit: 2, says: 'check `time_field`' },
    ],
  },

  a_timestamp_that_the_server_did_not_fill_in: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    settings: "[sources.src]\nwatermark = 'changed'",
    documents: [{ _id: 1, k: 1, changed: Timestamp(1700000000, 1) }],
    steps: [
      { refresh: {} },
      { command: { update: 'src', updates: [{ q: { _id: 2 }, u: { $set: { k: 2, changed: Timestamp(0, 0) } }, upsert: true }] } },
      { refresh: { mode: 'incremental', odd_stamps: 'missing: 1' } },
      { run: ['history'], says: '2023-11-14T22:13:20' },
    ],
  },
}
