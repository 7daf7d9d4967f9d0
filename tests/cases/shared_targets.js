// Several views, and the application, in one collection.
{
  two_views_own_different_fields: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: 'v' }],
    settings: "[views.w]\nsource = 'other'\npipeline = \"[{ $group: { _id: '$k', count: { $sum: 1 } } }, { $merge: 'v' }]\"",
    steps: [
      { fill: [0, 2] }, { fill: [1, 3], in: 'other' }, { run: ['refresh'] },
      { rows: [{ _id: 0, total: 0 }, { _id: 1, total: 1, count: 1 }, { _id: 2, count: 1 }] },
      { run: ['refresh'], writes: 0 }, { run: ['verify'] },
      { delete: { _id: 1 } }, { run: ['refresh'] }, { rows: [{ _id: 0, total: 0 }, { _id: 1, count: 1 }, { _id: 2, count: 1 }] },
      { delete: { _id: 1 }, in: 'other' }, { lose: 'state' }, { run: ['refresh'] }, { rows: [{ _id: 0, total: 0 }, { _id: 2, count: 1 }] },
      { run: ['drop', '--delete-target', 'w'] }, { rows: [{ _id: 0, total: 0 }] },
    ],
  },

  two_views_own_different_rows: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: { period: 'day', k: '$k' }, total: { $sum: '$n' } } }, { $set: { period: 'day' } }],
    settings: "owns_rows = \"{ period: 'day' }\"\n[views.w]\nsource = 'src'\ntarget = 'v'\nowns_rows = \"{ period: { $in: ['all'] } }\"\npipeline = \"[{ $group: { _id: 'all', total: { $sum: '$n' } } }, { $set: { period: 'all' } }]\"",
    theirs: [{ _id: 'note', period: 'never' }, { _id: 'bare' }],
    steps: [
      { fill: [0, 3] }, { run: ['refresh'] }, { delete: { _id: 1 } }, { run: ['refresh'] }, { run: ['verify'] },
      { lose: 'state' }, { run: ['rebuild', 'v', 'w'], writes: 0 },
      { rows: [{ total: 0, period: 'day' }, { total: 2, period: 'day' }, { total: 2, period: 'all' }, { period: 'never' }, {}] },
      { insert: [{ _id: 'stray', period: 'day' }], in: 'v' }, { run: ['verify', '--repair', 'v'], json: { extra: 1, repaired: true } },
      { run: ['drop', '--delete-target', 'v'], says: 'its rows were removed' },
      { rows: [{ total: 2, period: 'all' }, { period: 'never' }, {}] },
    ],
  },

  a_row_outside_owns_rows_is_an_error: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }],
    settings: "owns_rows = '{ _id: { $lt: 2 } }'",
    steps: [
      { fill: [0, 3] }, { fails: 'does not match `owns_rows`' }, { delete: { _id: 2 } }, { refresh: { rows_written: 2 } },
      { insert: [{ _id: 2, total: 'theirs' }], in: 'v' }, { fill: [2, 3] }, { fails: 'does not match `owns_rows`' },
      { define: { settings: "owns_rows = '{ _id: { $lt: 5 } }'" } }, { fails: '--adopt' },
      { define: { settings: "owns_rows = '{ _id: { $nope: 5 } }'" } }, { run: ['refresh'], exit: 2, says: 'at `owns_rows`' },
    ],
  },

  each_has_a_key_of_its_own: {
    pipeline: [{ $project: { _id: 0, kind: 'n', n: 1 } }],
    settings: "key = 'n'\nowns_rows = \"{ kind: 'n' }\"\n[views.w]\nsource = 'src'\ntarget = 'v'\nkey = 'm'\nowns_rows = \"{ kind: 'm' }\"\npipeline = \"[{ $project: { _id: 0, kind: 'm', m: { $add: ['$n', 10] } } }]\"",
    steps: [{ fill: [0, 3] }, { run: ['refresh'] }, { run: ['verify'] }, { rows: [{ rows: 6 }], after: [{ $count: 'rows' }] }],
  },

  totals_of_the_rows_beside_them: {
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $set: { period: 'day' } }],
    settings: "owns_rows = \"{ period: 'day' }\"\n[views.w]\nsource = 'v'\nowns_rows = \"{ period: 'all' }\"\npipeline = \"[{ $match: { period: 'day' } }, { $group: { _id: 'all', total: { $sum: '$total' } } }, { $set: { period: 'all' } }, { $merge: 'v' }]\"",
    steps: [
      { fill: [0, 3] }, { run: ['refresh'] }, { fill: [10, 11] }, { run: ['refresh'] }, { run: ['refresh'], writes: 0 },
      { rows: [{ _id: 'all', total: 13, period: 'all' }], after: [{ $match: { period: 'all' } }] },
    ],
  },

  each_writes_what_the_other_does_not_read: {
    pipeline: [
      { $lookup: { from: 'v', localField: 'k', foreignField: '_id', as: 'product' } },
      { $project: { name: { $first: '$product.name' } } },
      { $merge: 'src' },
    ],
    settings: "[views.w]\nsource = 'v'\npipeline = \"[{ $lookup: { from: 'src', localField: '_id', foreignField: 'k', as: 'r' } }, { $project: { count: { $size: '$r' } } }, { $merge: 'v' }]\"",
    documents: [{ _id: 1, k: 'a' }, { _id: 2, k: 'a' }],
    theirs: [{ _id: 'a', name: 'kettle' }],
    steps: [
      { run: ['explain', 'v'], json: { depends_on: [] } }, { run: ['refresh'] },
      { update: [{}, { $set: { name: 'pot' } }], in: 'v' }, { delete: { _id: 2 } }, { run: ['refresh'] }, { run: ['refresh'], writes: 0 },
      { rows: [{ _id: 'a', name: 'pot', count: 1 }] }, { rows: [{ _id: 1, k: 'a', name: 'pot' }], in: 'src' }, { run: ['verify'] },
    ],
  },
}
