// freeze_after under `delta` and `full`. buckets.js has it under `bucket`.
{
  frozen_rows_outlive_their_documents: {
    strategies: ['auto', 'full'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$at', unit: 'day' } }, kwh: { $sum: '$kwh' } } }],
    settings: "time_field = 'at'\nfreeze_after = '7d'",
    documents: [{ _id: 1, at: ISODate('2020-01-01T01:00Z'), kwh: 1 }, { _id: 2, at: ISODate('2020-01-01T02:00Z'), kwh: 2 }, { _id: 3, at: ISODate('2020-01-02'), kwh: 4 }, { _id: 4, at: ISODate('2999-01-01'), kwh: 8 }, { _id: 5, kwh: 16 }],
    steps: [
      { refresh: { rows_written: 4 } },
      { delete: { _id: { $in: [1, 3, 5] } } }, { insert: [{ _id: 6, at: ISODate('2020-01-03'), kwh: 1 }] }, { update: [{ _id: 4 }, { $inc: { kwh: 1 } }] },
      { run: ['refresh'], json: { rows_written: 1, rows_deleted: 1 } },
      { run: ['verify'], json: { frozen: 2, rows: 1 } },
      { lose: 'state' }, { run: ['refresh'], writes: 0 }, { run: ['rebuild', '--yes', 'v'], writes: 0 },
      { command: { collMod: 'src', changeStreamPreAndPostImages: { enabled: true } } },
      { define: { strategy: 'bucket' } }, { run: ['refresh'], writes: 0 },
      { define: { strategy: 'full' } }, { run: ['refresh'], writes: 0 },
      { define: { strategy: 'auto' } }, { run: ['refresh'], writes: 0, json: { strategy: 'delta' } },
      { rows: [{ _id: ISODate('2020-01-01'), kwh: 3 }, { _id: ISODate('2020-01-02'), kwh: 4 }, { _id: ISODate('2999-01-01'), kwh: 9 }] },
      { delete: { _id: 2 } }, { run: ['refresh'], json: { late_changes: 1, rows_deleted: 0 } },
      { run: ['backfill', 'v', '--from', '2020-01-02', '--to', '2020-01-04', '--thaw'], json: { rows_written: 1, rows_deleted: 1 } },
      { rows: [{ _id: ISODate('2020-01-01'), kwh: 3 }, { _id: ISODate('2020-01-03'), kwh: 1 }, { _id: ISODate('2999-01-01'), kwh: 9 }] },
      { define: { settings: '' } }, { fails: 'has frozen rows' }, { run: ['rebuild', '--yes', 'v'], json: { rows_deleted: 1 } }, { refresh: {} },
    ],
  },

  frozen_rows_are_adopted_as_they_are: {
    strategies: ['delta', 'full'],
    pipeline: [{ $group: { _id: { $dateToString: { date: '$at', format: '%Y-%m-%d' } }, kwh: { $sum: '$kwh' } } }, { $merge: 'v' }],
    settings: "time_field = 'at'\nfreeze_after = '7d'\nbatch_size = 1",
    documents: [{ _id: 1, at: ISODate('2020-01-02T18:00Z'), kwh: 6 }, { _id: 2, at: ISODate('2020-01-03'), kwh: 1 }, { _id: 3, at: ISODate('2020-01-04'), kwh: 1 }, { _id: 4, at: ISODate('2999-01-01'), kwh: 2 }],
    theirs: [{ _id: '2020-01-01', kwh: 20 }, { _id: '2020-01-02', kwh: 24 }, { _id: '2020-01-04', note: 'no value yet' }, { _id: '2999-01-01', kwh: 1 }],
    steps: [
      { run: ['refresh', '--adopt', 'v'], json: { rows_written: 3, rows_deleted: 0 } },
      { rows: [{ _id: '2020-01-01', kwh: 20 }, { _id: '2020-01-02', kwh: 24 }, { _id: '2020-01-03', kwh: 1 }, { _id: '2020-01-04', note: 'no value yet', kwh: 1 }, { _id: '2999-01-01', kwh: 2 }] },
      { run: ['verify'], json: { frozen: 4 } },
    ],
  },

  through_a_join_and_two_groups: {
    pipeline: [
      { $lookup: { from: 'users', localField: 'user', foreignField: '_id', as: 'who' } },
      { $group: { _id: { day: { $dateTrunc: { date: '$at', unit: 'day' } }, team: { $first: '$who.team' } } } },
      { $group: { _id: '$_id.day', teams: { $sum: 1 } } },
      { $project: { _id: 0, day: '$_id', teams: 1 } },
    ],
    settings: "key = 'day'\ntime_field = 'at'\nfreeze_after = '1d'",
    documents: [{ user: 1, at: ISODate('2020-01-01') }, { user: 2, at: ISODate('2020-01-01') }, { user: 1, at: ISODate('2999-01-01') }, { user: 2, at: ISODate('2999-01-01') }],
    steps: [
      { insert: [{ _id: 1, team: 'a' }, { _id: 2, team: 'b' }], in: 'users' }, { refresh: { strategy: 'delta' } },
      { update: [{}, { $set: { team: 'c' } }], in: 'users' }, { run: ['refresh'], json: { rows_written: 1, late_changes: 1 } }, { run: ['status'], json: { late_changes: 1 } },
      { rows: [{ teams: 2, day: ISODate('2020-01-01') }, { teams: 1, day: ISODate('2999-01-01') }] },
    ],
  },

  a_row_needs_a_period_to_freeze: {
    strategies: ['auto', 'full'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    settings: "time_field = 'at'\nfreeze_after = '1d'",
    steps: [{ run: ['refresh'], exit: 2, says: 'needs buckets of time' }, { run: ['check'], exit: 2, says: 'needs buckets of time' }],
  },
}
