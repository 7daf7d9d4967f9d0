{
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
    strategy: 'full',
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
