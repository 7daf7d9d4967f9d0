// Views on $$NOW. `now` sets the clock, and the oracle gets the same instant.
{
  rows_leave_and_enter_with_no_write: {
    pipeline: [
      { $match: { $expr: { $and: [{ $gte: ['$at', { $dateSubtract: { startDate: '$$NOW', unit: 'day', amount: 7 } }] }, { $lte: ['$at', '$$NOW'] }] } } },
      { $group: { _id: '$k', n: { $sum: 1 } } },
    ],
    steps: [
      { fill: [0, 1000] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-01-01'), { $multiply: ['$n', 3600000] }] } } }]] },
      { now: ISODate('2024-01-20T00:30Z') },
      { run: ['explain'], json: { strategy: 'delta', steps: 'the new one of { $dateSubtract' } },
      { refresh: { mode: 'build', instant: '2024-01-20T00:30' } },
      { now: ISODate('2024-01-20T00:50Z') }, { refresh: { mode: 'idle' } },
      { now: ISODate('2024-01-20T02:30Z') },
      // The view is still exact as of its own instant.
      { run: ['verify'] }, { run: ['wait', '--timeout', '2s'] },
      { refresh: { mode: 'incremental', documents_read: 4, rows_written: 4 } }, { examined_at_most: 20 },
      { now: ISODate('2024-01-19T23:30Z') }, { kill: 'clock_moved' },
      { now: ISODate('2024-01-20T01:30Z') }, { refresh: { mode: 'incremental', documents_read: 6 } },
      { now: ISODate('2030-01-01') }, { refresh: { mode: 'incremental', rows_deleted: 10 } },
      { now: ISODate('2024-01-02') }, { lose: 'state' }, { refresh: { mode: 'rescan', rows_written: 10 } },
    ],
  },

  a_document_is_read_once_for_its_row_and_its_boundary: {
    pipeline: [{ $match: { k: { $gte: 0 }, $expr: { $gte: ['$at', '$$NOW'] } } }, { $group: { _id: '$k', n: { $sum: '$n' } } }],
    steps: [
      { fill: [0, 1000] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-01-01'), { $multiply: ['$n', 60000] }] } } }]] },
      { now: ISODate('2024-01-01T00:00:30Z') }, { refresh: { mode: 'build' } },
      { now: ISODate('2024-01-01T01:40:30Z') }, { refresh: { mode: 'incremental', documents_read: 100 } }, { examined_at_most: 110 },
    ],
  },

  a_document_fails_only_while_it_is_in_the_window: {
    pipeline: [{ $match: { $expr: { $gte: ['$at', '$$NOW'] } } }, { $group: { _id: null, sum: { $sum: { $toInt: '$text' } } } }],
    oracle: [{ $match: { text: { $ne: 'two' }, $expr: { $gte: ['$at', '$$NOW'] } } }, { $group: { _id: null, sum: { $sum: { $toInt: '$text' } } } }],
    settings: "on_error = 'quarantine'",
    documents: [{ _id: 1, text: '1', at: ISODate('2024-04-01') }, { _id: 2, text: 'two', at: ISODate('2024-02-01') }, { _id: 3, text: '3', at: ISODate('2024-02-01') }],
    steps: [
      { now: ISODate('2024-01-01') }, { refresh: { strategy: 'delta', rows_written: 1, quarantined: 1 } },
      { now: ISODate('2024-03-01') }, { refresh: { mode: 'incremental', documents_read: 2, rows_written: 1, quarantined: 0 } },
      { now: ISODate('2024-01-15') }, { refresh: { mode: 'incremental', rows_written: 1, quarantined: 1 } },
    ],
  },

  the_real_clock: {
    pipeline: [{ $match: { $expr: { $lt: ['$at', '$$NOW'] } } }],
    documents: [{ _id: 1, at: ISODate('2020-01-01') }, { _id: 2, at: ISODate('2999-01-01') }, { _id: 3 }, { _id: 4, at: 'text' }, { _id: 5, at: true }],
    steps: [{ refresh: { strategy: 'delta', rows_written: 4 } }, { refresh: { mode: 'idle' } }],
  },

  a_boundary_is_met_to_the_millisecond: {
    pipeline: [{ $project: { before: { $lt: ['$$NOW', '$at'] }, at_it: { $eq: [{ $subtract: ['$$NOW', '$at'] }, 0] }, after: { $gt: [{ $add: ['$$NOW', 0] }, '$at'] } } }],
    documents: [{ _id: 1, at: ISODate('2024-01-01') }],
    steps: [
      { now: ISODate('2023-12-31T23:59:59.999Z') }, { refresh: {} },
      { now: ISODate('2024-01-01') }, { refresh: { rows_written: 1 } },
      { now: ISODate('2024-01-01T00:00:00.001Z') }, { refresh: { rows_written: 1 } },
    ],
  },

  an_aging_report: {
    pipeline: [
      { $set: { days: { $divide: [{ $subtract: ['$$NOW', '$at'] }, 86400000] } } },
      { $bucket: { groupBy: '$days', boundaries: [0, 30, 60, 90], default: 'other', output: { n: { $sum: '$n' } } } },
    ],
    steps: [
      { fill: [0, 200] }, { update: [{ _id: { $gt: 0 } }, [{ $set: { at: { $add: [ISODate('2024-01-01'), { $multiply: ['$n', 86400000] }] } } }]] },
      { now: ISODate('2024-05-01T12:00Z') }, { refresh: { strategy: 'delta' } },
      { now: ISODate('2024-05-02T12:00Z') }, { refresh: { mode: 'incremental', documents_read: 4 } },
    ],
  },

  a_rounded_age_is_read_only_near_what_it_is_compared_with: {
    pipeline: [
      { $project: { 'age.days': { $floor: { $divide: [{ $subtract: ['$$NOW', '$at'] }, 86400000] } } } },
      { $match: { 'age.days': { $gt: 30 } } }, { $count: 'n' },
    ],
    steps: [
      { fill: [0, 200] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-01-01'), { $multiply: ['$n', 86400000] }] } } }]] },
      { now: ISODate('2024-05-01T12:00Z') }, { refresh: { strategy: 'delta' } },
      { now: ISODate('2024-05-02T12:00Z') }, { refresh: { documents_read: 2, rows_written: 1 } },
      { define: { pipeline: [{ $set: { years: { $floor: { $divide: [{ $dateDiff: { startDate: '$at', endDate: '$$NOW', unit: 'day' } }, 365] } } } }] } }, { refresh: {} },
      { now: ISODate('2024-05-03T12:00Z') }, { refresh: { documents_read: 2, rows_written: 1 } },
    ],
  },

  a_rounded_age_loses_its_minus_at_zero: {
    pipeline: [{ $set: { text: { $toString: { $round: [{ $divide: [{ $subtract: ['$$NOW', '$at'] }, 86400000] }, 0] } } } }],
    documents: [{ _id: 1, at: ISODate('2024-01-01T12:00Z') }],
    steps: [{ now: ISODate('2024-01-01T11:00Z') }, { refresh: {} }, { now: ISODate('2024-01-01T13:00Z') }, { refresh: { rows_written: 1 } }],
  },

  a_nested_field_may_be_in_an_array: {
    pipeline: [{ $set: { 'm.age': { $subtract: ['$$NOW', '$at'] } } }, { $match: { 'm.age': { $lt: 1000 } } }, { $unset: 'm' }],
    documents: [{ _id: 1, at: ISODate('2024-01-01') }, { _id: 2, at: ISODate('2024-01-01'), m: [{}, {}] }],
    steps: [{ now: ISODate('2024-01-01') }, { refresh: { strategy: 'delta', rows_written: 2 } }, { now: ISODate('2024-01-02') }, { refresh: { rows_deleted: 2 } }],
  },

  the_clock_cut_short_as_text: {
    pipeline: [{ $match: { $expr: { $in: ['$day', ['never', { $substrCP: [{ $toString: '$$NOW' }, 0, 10] }]] } } }, { $set: { today: { $substrCP: [{ $toString: '$$NOW' }, 0, 10] } } }],
    documents: [{ _id: 1, day: '2024-01-01' }, { _id: 2, day: '2024-01-02' }, { _id: 3, day: '2024-01-03' }],
    steps: [{ now: ISODate('2024-01-01') }, { refresh: { strategy: 'delta' } }, { now: ISODate('2024-01-02') }, { refresh: { documents_read: 2, rows_written: 1 } }],
  },

  a_later_filter_spares_a_document: {
    pipeline: [{ $match: { $expr: { $gte: [{ $dateDiff: { startDate: '$at', endDate: '$$NOW', unit: 'day' } }, 1] } } }, { $match: { at: { $type: 'date' } } }],
    documents: [{ _id: 1, at: ISODate('2024-01-01') }, { _id: 2, at: 'junk' }],
    steps: [{ now: ISODate('2024-01-01') }, { refresh: {} }, { now: ISODate('2024-01-02') }, { refresh: { rows_written: 1 } }],
  },

  whole_days_as_a_key_change_at_midnight_only: {
    pipeline: [
      { $set: { days: { $dateDiff: { startDate: '$at', endDate: '$$NOW', unit: 'day', timezone: 'Europe/Paris' } } } },
      { $match: { days: { $gte: 0, $lt: 3 } } }, { $group: { _id: '$days', n: { $sum: 1 } } },
    ],
    steps: [
      { fill: [0, 400] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-03-01T03:00Z'), { $multiply: ['$n', 43200000] }] } } }]] },
      { now: ISODate('2024-03-30T08:00Z') }, { refresh: { strategy: 'delta' } },
      { now: ISODate('2024-03-30T22:59Z') }, { refresh: { mode: 'idle' } },
      { now: ISODate('2024-03-30T23:00Z') }, { refresh: { mode: 'incremental', documents_read: 10 } },
      // Summer time has begun.
      { now: ISODate('2024-03-31T22:00Z') }, { refresh: { mode: 'incremental', documents_read: 10 } },
    ],
  },

  after_a_group_the_source_is_not_read: {
    pipeline: [{ $group: { _id: '$k', last: { $max: '$at' } } }, { $match: { $expr: { $lt: ['$last', { $subtract: ['$$NOW', 86400000] }] } } }],
    steps: [
      { fill: [0, 100] }, { update: [{}, [{ $set: { at: { $add: [ISODate('2024-01-01'), { $multiply: ['$n', 3600000] }] } } }]] },
      { now: ISODate('2024-01-05') }, { refresh: { rows_written: 0 } },
      { now: ISODate('2024-01-05T20:30Z') }, { refresh: { mode: 'incremental', documents_read: 0, rows_written: 3 } }, { examined_at_most: 6 },
    ],
  },

  inside_a_join: {
    pipeline: [
      { $set: { since: { $subtract: ['$$NOW', 86400000] } } },
      { $lookup: { from: 'orders', let: { id: '$_id', since: '$since' }, as: 'recent', pipeline: [
        { $match: { $expr: { $and: [{ $eq: ['$k', '$$id'] }, { $gte: ['$at', '$$since'] }] } } }, { $count: 'n' },
      ] } },
      { $project: { recent: 1 } },
    ],
    steps: [
      { fill: [0, 100] }, { fill: [0, 300, 100], in: 'orders' }, { command: { createIndexes: 'orders', indexes: [{ key: { k: 1 }, name: 'k' }] } },
      { update: [{}, [{ $set: { at: { $add: [ISODate('2024-01-01'), { $multiply: ['$n', 3600000] }] } } }]], in: 'orders' },
      { now: ISODate('2024-01-05T00:30Z') }, { refresh: { strategy: 'delta' } },
      { now: ISODate('2024-01-05T02:30Z') }, { refresh: { documents_read: 2, rows_written: 2 } }, { examined_at_most: 50 },
      { insert: [{ k: 5, at: ISODate('2024-01-04T03:15Z') }], in: 'orders' }, { refresh: { rows_written: 1 } },
      { now: ISODate('2024-01-05T03:20Z') }, { refresh: { documents_read: 2, rows_written: 2 } },
    ],
  },

  a_join_on_todays_date_sees_tomorrows_documents: {
    pipeline: [{ $lookup: { from: 'rates', let: { k: '$k' }, as: 'rate', pipeline: [
      { $match: { $expr: { $and: [{ $eq: ['$k', '$$k'] }, { $eq: ['$day', { $dateToString: { date: '$$NOW', format: '%Y-%m-%d' } }] }] } } },
    ] } }],
    steps: [
      { fill: [0, 3] }, { command: { create: 'rates' } }, { now: ISODate('2024-01-01') }, { refresh: { strategy: 'delta' } },
      { insert: [{ _id: 1, k: 1, day: '2024-01-02' }], in: 'rates' }, { refresh: { rows_written: 0 } },
      { now: ISODate('2024-01-02') }, { refresh: { documents_read: 1, rows_written: 1 } },
    ],
  },

  by_way_of_the_let_option: {
    before_8: 'later servers refuse $$NOW there',
    pipeline: "db.src.aggregate([{ $match: { $expr: { $gte: ['$at', '$$since'] } } }], { let: { since: { $subtract: ['$$NOW', 1000] } } })",
    documents: [{ _id: 1, at: ISODate('2024-01-01') }],
    steps: [{ now: ISODate('2024-01-01') }, { refresh: { strategy: 'delta', rows_written: 1 } }, { now: ISODate('2024-01-02') }, { refresh: { rows_deleted: 1 } }],
  },

  a_value_that_the_server_skips_is_not_probed: {
    pipeline: [{ $match: { $or: [{ at: { $type: 'string' } }, { $expr: { $lt: [{ $subtract: ['$$NOW', '$at'] }, 1000] } }] } }],
    documents: [{ _id: 1, at: 'never' }, { _id: 2, at: ISODate('2024-01-01') }, { _id: 3 }],
    steps: [{ now: ISODate('2024-01-01') }, { refresh: { rows_written: 3 } }, { now: ISODate('2024-01-02') }, { refresh: { rows_deleted: 1 } }],
  },

  a_value_of_the_clock_that_becomes_null: {
    pipeline: [{ $match: { $expr: { $eq: ['$at', { $cond: [{ $gt: [{ $hour: '$$NOW' }, 11] }, null, 1] }] } } }],
    documents: [{ _id: 1, at: 1 }, { _id: 2, at: null }],
    steps: [{ now: ISODate('2024-01-01') }, { refresh: {} }, { now: ISODate('2024-01-01T12:00Z') }, { refresh: { mode: 'rescan', rows_written: 1 } }],
  },

  an_age_in_the_result_stays_full: {
    pipeline: [{ $set: { age: { $subtract: ['$$NOW', '$at'] } } }, { $match: { age: { $lt: 5 } } }],
    steps: [
      { run: ['explain'], json: { strategy: 'full', reason: "$set (stage 1) uses $$NOW in { $subtract: ['$$NOW', '$at'] }, which differs at every instant" } },
      { run: ['explain'], says: '$dateTrunc' },
      { define: { pipeline: [{ $group: { _id: null, mean: { $avg: { $subtract: ['$$NOW', '$at'] } } } }] } }, { run: ['explain'], json: { strategy: 'full' } },
      { define: { pipeline: [{ $set: { age: { $subtract: ['$$NOW', '$at'] } } }, { $sort: { age: 1 } }, { $limit: 1 }, { $unset: 'age' }] } },
      { run: ['explain'], json: { strategy: 'full' } },
      { define: { pipeline: [{ $match: { $expr: { $lt: ['$at', '$$NOW'] } } }, { $group: { _id: '$k' } }], strategy: 'bucket' } },
      { run: ['explain'], exit: 2, says: '$match (stage 1) uses $$NOW' },
    ],
  },

  a_mongodb_view_on_the_clock: {
    pipeline: [{ $lookup: { from: 'recent', localField: 'k', foreignField: '_id', as: 'all' } }],
    steps: [
      { command: { create: 'recent', viewOn: 'other', pipeline: [{ $match: { $expr: { $lt: ['$at', '$$NOW'] } } }, { $group: { _id: '$k' } }] } },
      { run: ['explain'], json: { strategy: 'full', reason: 'where Viewtide cannot set it' } },
      { define: { pipeline: [{ $unionWith: 'recent' }] } }, { run: ['explain'], json: { strategy: 'delta' } },
    ],
  },

  a_write_back_follows_the_clock: {
    pipeline: [{ $set: { overdue: { $lt: ['$at', '$$NOW'] } } }, { $merge: 'src' }],
    owns: ['overdue'], into: 'src',
    documents: [{ _id: 1, at: ISODate('2024-01-01') }, { _id: 2, at: ISODate('2024-02-01') }],
    steps: [
      { now: ISODate('2023-01-01') }, { refresh: { rows_written: 2 } },
      { now: ISODate('2024-01-15') }, { refresh: { documents_read: 1, rows_written: 1 } },
    ],
  },
}
