{
  a_source_that_a_watermark_follows: {
    strategies: ['delta', 'bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, k: 1, n: 1, at: 1 }, { _id: 2, k: 2, n: 2, at: 2 }],
    steps: [
      { refresh: {} }, { dump: 'src' },
      { update: [{ _id: 1 }, { $set: { n: 10, at: 50 } }] }, { insert: [{ _id: 3, k: 3, n: 3, at: 51 }] }, { refresh: {} },
      { restore: 'src' },
      { refresh: { mode: 'rescan', reason: 'src seems to have been restored', rows_written: 1, rows_deleted: 1 } },
      // The mark has gone back too.
      { insert: [{ _id: 4, k: 4, n: 4, at: 3 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
    ],
  },

  a_joined_collection: {
    pipeline: [{ $lookup: { from: 'other', localField: 'k', foreignField: '_id', as: 'o' } }],
    settings: "[sources.other]\nwatermark = 'n'",
    steps: [
      { fill: [0, 4] }, { fill: [0, 4], in: 'other' }, { refresh: {} }, { dump: 'other' },
      { update: [{ _id: 1 }, { $set: { n: 50 } }], in: 'other' }, { refresh: { rows_written: 1 } },
      { restore: 'other' }, { refresh: { mode: 'rescan', reason: 'other seems to have been restored', rows_written: 1 } },
      { define: { settings: '' } }, { refresh: {} },
      { update: [{ _id: 1 }, { $set: { n: 50 } }], in: 'other' }, { refresh: { rows_written: 1 } },
      { restore: 'other' }, { refresh: { mode: 'rescan', rows_written: 1 } },
    ],
  },

  a_target: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 4] }, { refresh: {} }, { dump: 'v' }, { dump: '_viewtide.views' },
      { update: [{ _id: 1 }, { $set: { n: 50 } }] }, { delete: { _id: 2 } }, { refresh: {} },
      { restore: 'v' }, { refresh: { rows_written: 1, rows_deleted: 1 } },
      { restore: 'v' }, { restore: '_viewtide.views' }, { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  a_target_straight_after_its_build: {
    pipeline: [],
    steps: [
      { fill: [0, 2] }, { run: ['refresh'] },
      { delete: { _id: 1 }, in: 'v' }, { dump: 'v' }, { restore: 'v' },
      { refresh: { mode: 'rescan', reason: 'target seems to have been restored', rows_written: 1 } },
    ],
  },

  one_that_would_empty_the_view_is_blocked: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$_id' } }],
    steps: [
      { fill: [0, 5] }, { dump: 'src' }, { fill: [5, 300] }, { refresh: {} },
      { restore: 'src' }, { fails: 'would delete 295 of the 300 rows' }, { fails: 'max_delete' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_deleted: 295 } }, { refresh: { mode: 'idle' } },
    ],
  },

  under_a_build_that_was_cut_short: {
    pipeline: [],
    settings: "batch_size = 2\n[sources.src]\nwatermark = 'n'",
    steps: [
      { fill: [0, 8] }, { dump: 'src' }, { update: [{ _id: 0 }, { $set: { k: 'lost' } }] },
      { kill: 'committed:2' }, { restore: 'src' }, { refresh: { documents_read: 8 } },
    ],
  },

  a_target_gets_back_the_frozen_days_since_its_backup: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$at', unit: 'day' } }, n: { $sum: 1 } } }],
    settings: "time_field = 'at'\nfreeze_after = '2d'",
    documents: [{ _id: 1, at: ISODate('2020-01-01') }],
    steps: [
      { refresh: {} }, { dump: 'v' }, { delete: {} }, { insert: [{ _id: 2, at: ISODate('2020-01-02') }] },
      { run: ['backfill', 'v', '--thaw', '--from', '2020-01-02', '--to', '2020-01-03'] },
      { restore: 'v' }, { run: ['refresh'], says: '--thaw' },
      { rows: [{ _id: ISODate('2020-01-01'), n: 1 }, { _id: ISODate('2020-01-02'), n: 1 }] },
    ],
  },
}
