{
  rows_of_others_need_adopt: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    steps: [
      { fill: [0, 3] },
      { insert: [{ _id: 0, n: 1 }, { _id: 1, n: 2 }, { _id: 'gone', n: 1 }], in: 'v' },
      { run: ['explain'], json: { warnings: '--adopt' } },
      { fails: '--adopt' },
      { run: ['rebuild', '--yes', 'v'], exit: 1, says: '--adopt' },
      { run: ['verify'], exit: 3, json: { missing: 1, extra: 1, different: 1 } },
      { run: ['status'], json: { state: 'new' } },
      { run: ['refresh', '--adopt'], exit: 2, says: 'needs the name' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: "delete 1 of the 3 rows" },
      { fails: "such as { _id: 'gone' }" },
      { fails: 'viewtide rebuild --yes v' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_written: 2, rows_deleted: 1 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  adopted_rows_keep_their_id: {
    pipeline: [{ $project: { _id: 0, k: 1, n: 1 } }],
    settings: "key = ['k']",
    steps: [
      { fill: [0, 2] },
      { insert: [{ _id: 'first', k: 0, n: 0 }, { _id: 'second', k: 1, n: 99 }, { _id: 'twin', k: 1, n: 99 }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: 'delete 1 of the 3 rows' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_written: 1, rows_deleted: 1 } },
      { indexes: ['_id_', 'k_1'] },
      { update: [{ _id: 0 }, { $set: { n: 5 } }] }, { refresh: { rows_written: 1 } },
      { rows: [{ _id: 'first', k: 0, n: 5 }, { _id: 'second', k: 1, n: 1 }] },
    ],
  },

  rows_without_an_id_need_a_key_to_be_adopted: {
    pipeline: [{ $project: { _id: 0, n: 1 } }],
    steps: [
      { fill: [0, 2] }, { insert: [{ _id: 'a', n: 0 }, { _id: 'b', n: 1 }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, says: 'Set `key`' },
      { define: { settings: "key = 'm'" } }, { run: ['refresh'], exit: 1, says: 'Neither has `m`' },
      { define: { settings: "key = 'n'" } }, { refresh: { rows_written: 0, rows_deleted: 0 } },
    ],
  },

  adoption_would_erase_a_field: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }],
    steps: [
      { fill: [0, 3] },
      { insert: [{ _id: 0, n: 1, comment: 'typed by hand' }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, says: 'never writes (comment)' },
      { run: ['status'], json: { state: 'blocked' } },
      { fails: 'never writes' },
      { run: ['rebuild', 'v'], exit: 1, says: 'rebuild --yes v' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_written: 3 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  max_delete_has_no_say_in_an_adoption: {
    pipeline: [],
    settings: "max_delete = '100%'",
    steps: [
      { fill: [0, 300] }, { fill: [0, 301], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: 'delete 1 of the 301 rows' },
      { delete: { _id: 300 }, in: 'v' },
      { refresh: { rows_written: 0, rows_deleted: 0 } },
    ],
  },

  a_row_is_not_lost_because_its_successor_is_refused: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    settings: "on_error = 'quarantine'",
    documents: [{ _id: 1, k: 1, n: -1 }],
    steps: [
      { command: { create: 'v', validator: { sum: { $gte: 0 } } } }, { insert: [{ _id: 1, sum: 5 }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, says: 'rebuild --yes v' },
      { fails: 'would delete 1 row' },
      { rows: [{ _id: 1, sum: 5 }] },
      { run: ['rebuild', '--yes', 'v'], exit: 5, json: { quarantined: 1, rows_deleted: 1 } },
    ],
  },

  frozen_rows_are_adopted_as_they_are: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { $dateTrunc: { date: '$at', unit: 'day' } }, kwh: { $sum: '$kwh' } } }],
    settings: "time_field = 'at'\nfreeze_after = '7d'",
    documents: [{ _id: 1, at: ISODate('2020-01-02T18:00Z'), kwh: 6 }, { _id: 2, at: ISODate('2020-01-03'), kwh: 1 }, { _id: 3, at: ISODate('2999-01-01'), kwh: 2 }],
    steps: [
      { insert: [{ _id: ISODate('2020-01-01'), kwh: 20, note: 'estimated' }, { _id: ISODate('2020-01-02'), kwh: 24 }, { _id: ISODate('2999-01-01'), kwh: 1 }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], json: { rows_written: 2, rows_deleted: 0 } },
      { rows: [{ _id: ISODate('2020-01-01'), kwh: 20, note: 'estimated' }, { _id: ISODate('2020-01-02'), kwh: 24 }, { _id: ISODate('2020-01-03'), kwh: 1 }, { _id: ISODate('2999-01-01'), kwh: 2 }] },
      { run: ['verify'], json: { frozen: 3 } },
      // Consent is to deleting the row that is no bucket's, and not to rewriting history.
      { run: ['drop', 'v'] }, { insert: [{ _id: 'total', kwh: 47 }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: "such as { _id: 'total' }" },
      { run: ['rebuild', '--yes', 'v'], writes: 1, json: { rows_deleted: 1 } },
    ],
  },

  a_job_that_merges_recent_days_is_warned_about: {
    pipeline: [
      { $match: { kind: 'hit', $expr: { $lt: [{ $subtract: ['$$NOW', '$at'] }, 3 * 864e5] } } },
      { $group: { _id: { $dateToString: { date: '$at', format: '%Y-%m-%d' } }, hits: { $sum: 1 } } },
      { $merge: 'v' },
    ],
    steps: [
      { run: ['explain'], says: "{ $match: { kind: 'hit' } }," },
      { run: ['refresh'], says: 'needs no filter on `at`' },
      // Without the $merge, it is a sliding window.
      { define: { pipeline: [{ $match: { $expr: { $gte: ['$at', '$$NOW'] } } }, { $group: { _id: { $dateTrunc: { date: '$at', unit: 'day' } } } }] } },
      { run: ['explain'], json: { warnings: [] } },
      // Leaving today out loses no history.
      { define: { pipeline: [{ $match: { $expr: { $lt: ['$at', '$$NOW'] } } }, { $group: { _id: { $dateTrunc: { date: '$at', unit: 'day' } } } }, { $merge: 'v' }] } },
      { run: ['explain'], json: { warnings: [] } },
    ],
  },
}
