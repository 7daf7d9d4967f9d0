{
  an_edited_definition: {
    pipeline: "[{ $group: { _id: { a: '$k', b: 'x' }, n: { $sum: 1 } } }]",
    steps: [
      { fill: [0, 20] }, { refresh: {} },
      { define: { pipeline: 'db.src.aggregate([\n  // the same\n  {"$group": {"_id": {"a": "$k", "b": "x"}, "n": {"$sum": 1},},},\n]);' } },
      { refresh: { mode: 'idle' } },
      { define: { pipeline: "[{ $group: { _id: { b: 'x', a: '$k' }, n: { $sum: 1 } } }]" } },
      { run: ['verify'], exit: 3, json: { missing: 10, extra: 10, different: 0 } },
      { refresh: { mode: 'rescan', reason: 'definition was edited', rows_written: 10, rows_deleted: 10 } },
      { define: { pipeline: "[{ $match: { _id: { $ne: 3 } } }, { $group: { _id: { b: 'x', a: '$k' }, n: { $sum: 1 } } }]" } },
      { refresh: { mode: 'rescan', rows_written: 1, rows_deleted: 0 } },
    ],
  },

  a_lost_state_folder: {
    pipeline: [{ $group: { _id: '$k', max: { $max: '$n' } } }],
    steps: [
      { fill: [0, 20] }, { refresh: {} },
      { lose: 'state' }, { delete: { k: 1 } }, { delete: { _id: 12 } },
      { refresh: { mode: 'rescan', reason: 'no local state', rows_written: 1, rows_deleted: 1 } },
      { delete: { _id: 13 } }, { refresh: { mode: 'incremental' } },
    ],
  },

  a_source_that_is_dropped_and_made_again: {
    pipeline: [],
    steps: [
      { fill: [0, 5] }, { refresh: {} },
      { command: { drop: 'src' } },
      { fails: 'src does not exist' },
      { run: ['status'], json: { state: 'failed', error: 'does not exist' } },
      { fill: [3, 7] },
      { refresh: { mode: 'rescan', reason: 'source was replaced', rows_written: 2, rows_deleted: 3 } },
    ],
  },

  a_rename_onto_the_source: {
    pipeline: [],
    steps: [
      { fill: [0, 5] }, { refresh: {} },
      { insert: [{ _id: 'other' }], in: 'next' }, { rename: ['next', 'src'] },
      { refresh: { mode: 'rescan', reason: 'source was replaced' } },
    ],
  },

  a_source_that_is_renamed_away_and_back: {
    pipeline: [],
    steps: [
      { fill: [0, 5] }, { refresh: {} },
      { rename: ['src', 'away'] }, { delete: { _id: 1 }, in: 'away' }, { rename: ['away', 'src'] },
      { refresh: { mode: 'rescan', reason: 'rename', rows_deleted: 1 } },
    ],
  },

  a_dropped_database: {
    pipeline: [],
    steps: [
      { fill: [0, 5] }, { refresh: {} },
      { command: { dropDatabase: 1 } }, { fill: [10, 12] },
      { refresh: { mode: 'build', rows_written: 2 } },
    ],
  },

  a_target_that_is_dropped_or_replaced: {
    pipeline: [],
    steps: [
      { fill: [0, 5] }, { refresh: {} },
      { command: { drop: 'v' } },
      { run: ['status'], json: { state: 'stale' } },
      { refresh: { mode: 'rescan', reason: 'target was dropped', rows_written: 5 } },
      { insert: [{ _id: 0, k: 0, n: 0 }, { _id: 'stray' }], in: 'copy' }, { rename: ['copy', 'v'] },
      { refresh: { mode: 'rescan', rows_written: 4, rows_deleted: 1 } },
    ],
  },

  drift_is_shown_and_repaired: {
    pipeline: [{ $group: { _id: '$k', sum: { $sum: { $multiply: ['$n', 1000000.5] } } } }],
    steps: [
      { fill: [0, 20] }, { refresh: {} },
      { delete: { _id: 1 }, in: 'v' }, { insert: [{ _id: 'x' }, { _id: 'y' }], in: 'v' }, { update: [{ _id: 2 }, { $inc: { sum: 0.01 } }], in: 'v' },
      { run: ['verify'], exit: 3, json: { missing: 1, extra: 2, different: 1 } },
      { run: ['verify'], exit: 3, says: "extra     { _id: 'x' }" },
      { run: ['verify', '--repair'], exit: 2, says: 'needs the name' },
      { run: ['verify', '--repair', 'v'], json: { missing: 1, repaired: true } },
      { refresh: { mode: 'idle' } },
      { delete: { _id: 1 }, in: 'v' },
      { run: ['rebuild', 'v'], json: { mode: 'rescan', rows_written: 1 } },
      { refresh: { mode: 'idle' } },
    ],
  },

  drift_in_rows_without_an_id: {
    pipeline: [{ $project: { _id: 0, k: 1 } }],
    steps: [
      { fill: [0, 20] }, { refresh: {} },
      { command: { delete: 'v', deletes: [{ q: { k: 1 }, limit: 1 }] } }, { insert: [{ k: 2 }], in: 'v' },
      { run: ['verify'], exit: 3, json: { missing: 1, extra: 1, different: 0 } },
    ],
  },

  a_change_that_the_server_cannot_report: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$kind', n: { $sum: 1 } } }],
    documents: [{ _id: 'e1', kind: 'click' }],
    steps: [
      { refresh: {} },
      { update: [{ _id: 'e1' }, [{ $replaceWith: { $literal: { _id: 'e1', kind: 'tap', $v: 1 } } }]] }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 'e1' }, [{ $replaceWith: { $literal: { _id: 'e1', kind: 'key', $v: 2 } } }]] }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 'e1' }, [{ $replaceWith: { $literal: { _id: 'e1', kind: 'pan', $v: 'x' } } }]] }, { refresh: { rows_written: 1 } },
    ],
  },
}
