{
  rows_of_others_need_adopt: {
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
      { run: ['refresh', '--adopt', 'v'], json: { rows_written: 2, rows_deleted: 1 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  adopted_rows_keep_their_id: {
    pipeline: [{ $project: { _id: 0, k: 1, n: 1 } }],
    settings: "key = ['k']",
    steps: [
      { fill: [0, 2] },
      { insert: [{ _id: 'first', k: 0, n: 0 }, { _id: 'second', k: 1, n: 99 }, { _id: 'twin', k: 1, n: 99 }], in: 'v' },
      { run: ['refresh', '--adopt', 'v'], json: { rows_written: 1, rows_deleted: 1 } },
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

  an_edit_that_deletes_most_rows_is_blocked: {
    pipeline: [],
    steps: [
      { fill: [0, 300] }, { refresh: {} },
      { define: { pipeline: [{ $match: { n: { $lt: 149 } } }] } },
      { fails: 'would delete 151 of the 300 rows' },
      { run: ['status'], json: { state: 'blocked', error: 'max_delete' } },
      { fails: 'rebuild --yes v' },
      { define: { pipeline: [{ $match: { n: { $lt: 150 } } }] } },
      { refresh: { rows_deleted: 150 } },
      { define: { pipeline: [{ $match: { n: { $lt: 50 } } }] } },
      { refresh: { rows_deleted: 100 } },
    ],
  },

  a_replaced_source_that_is_nearly_empty_is_blocked: {
    pipeline: [{ $skip: 0 }],
    settings: "max_delete = '90%'",
    steps: [
      { fill: [0, 300] }, { refresh: { strategy: 'full' } },
      { command: { drop: 'src' } }, { fill: [0, 5] },
      { fails: 'the source was replaced, and going on would delete 295' },
      { run: ['rebuild', '--yes', 'v'], json: { rows_deleted: 295 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  ordinary_deletes_are_never_blocked: {
    pipeline: [],
    steps: [
      { fill: [0, 600] }, { refresh: {} },
      { delete: { n: { $gte: 200 } } }, { refresh: { rows_deleted: 400 } },
      { delete: {} }, { lose: 'state' }, { refresh: { mode: 'rescan', rows_deleted: 200 } },
    ],
  },

  a_target_that_is_a_view: {
    pipeline: [],
    steps: [{ command: { create: 'v', viewOn: 'src', pipeline: [] } }, { run: ['refresh', '--adopt', 'v'], exit: 1, says: 'choose another `target`' }],
  },

  drop_keeps_the_target_unless_asked: {
    pipeline: [],
    steps: [
      { fill: [0, 1] }, { refresh: {} },
      { run: ['drop'], exit: 2, says: 'needs the name' },
      { run: ['drop', 'v'], json: { dropped: true, target_deleted: false } },
      { run: ['status'], json: { state: 'new' } },
      { run: ['drop', '--delete-target', 'v'], json: { dropped: false, target_deleted: false } },
      { rows: [{ _id: 0, k: 0, n: 0 }] },
      { fails: '--adopt' },
      { run: ['refresh', '--adopt', 'v'], json: { rows_written: 0 } },
      { run: ['drop', '--delete-target', 'v'], json: { target_deleted: true } },
      { rows: [] },
      { refresh: { mode: 'build' } },
    ],
  },

  a_view_goes_stale: {
    pipeline: [],
    settings: "max_lag = '1h'",
    steps: [
      { refresh: { mode: 'build' } },
      { run: ['status'], json: { state: 'fresh', holder: null, quarantined: 0 } },
      { define: { settings: "max_lag = '1ms'" } },
      { run: ['status'], says: 'stale' },
    ],
  },
}
