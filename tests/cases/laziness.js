{
  first_of_a_value_that_fails_on_other_members: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $sort: { version: -1 } }, { $group: {
      _id: '$sku', each: { $first: { $divide: ['$cost', '$units'] } }, versions: { $sum: 1 },
      code: { $first: { number: { $toInt: '$$ROOT.code' }, absent: '$absent' } }, absent: { $first: { $arrayElemAt: [[], '$units'] } },
      costs: { $firstN: { n: 2, input: { $divide: [{ $getField: 'cost' }, '$units'] } } },
    } }],
    documents: [{ _id: 1, sku: 'a', version: 1, cost: 6, units: 0, code: 'n/a' }, { _id: 2, sku: 'a', version: 2, cost: 6, units: 2, code: '7' }, { _id: 3, sku: 'a', version: 3, cost: 6, units: 3, code: '8' }, { _id: 5, sku: 'a', version: 2.5, cost: 1, units: 1, code: '0' }],
    steps: [
      { refresh: { rows_written: 1 } },
      { insert: [{ _id: 4, sku: 'a', version: 4, cost: 8, units: 1, code: '9' }] }, { refresh: { rows_written: 1 } },
      { delete: { _id: { $in: [3, 4, 5] } } }, { fails: 'divide' },
      { delete: { _id: 1 } }, { refresh: { rows_written: 1 } },
    ],
  },

  last_through_an_index: {
    pipeline: [{ $sort: { k: 1, n: 1 } }, { $group: { _id: '$k', last: { $last: { $divide: [6, '$n'] } } } }],
    oracle: [{ $match: { n: { $ne: 0 } } }, { $sort: { n: 1 } }, { $group: { _id: '$k', last: { $last: { $divide: [6, '$n'] } } } }],
    steps: [{ fill: [0, 6, 2] }, { refresh: { strategy: 'delta' } }, { delete: { _id: 4 } }, { refresh: { mode: 'incremental', rows_written: 1 } }],
  },

  a_bad_old_member_is_not_blamed_for_another_documents_fault: {
    strategies: ['delta', 'bucket'],
    pipeline: [{ $sort: { _id: -1 } }, { $group: { _id: '$k', each: { $first: { $divide: [6, '$n'] } }, sum: { $sum: { $toInt: '$text' } }, all: { $sum: 1 } } }],
    oracle: [{ $match: { text: null } }, { $sort: { _id: -1 } }, { $group: { _id: '$k', each: { $first: { $divide: [6, { $max: ['$n', 1] }] } }, sum: { $sum: 0 }, all: { $sum: 1 } } }],
    settings: "on_error = 'quarantine'",
    steps: [{ fill: [0, 4, 1] }, { update: [{ _id: 2 }, { $set: { text: 'x' } }] }, { refresh: { quarantined: 1 } }],
  },

  stages_that_a_limit_keeps_from_later_rows: {
    pipeline: [{ $sort: { n: -1 } }, { $set: { each: { $divide: [12, '$n'] } } }, { $match: { each: { $gt: 2 } } }, { $limit: 2 }],
    steps: [
      { fill: [0, 7] }, { refresh: { strategy: 'delta', rows_written: 2 } },
      { delete: { _id: 5 } }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { delete: { _id: { $in: [2, 3, 4] } } }, { fails: 'document with _id 0:' },
      { define: { settings: "on_error = 'quarantine'", oracle: [{ $match: { _id: 1 } }, { $set: { each: 12.0 } }] } },
      { refresh: { quarantined: 1 } },
      { fill: [2, 3] }, { define: { oracle: [{ $match: { _id: { $in: [1, 2] } } }, { $set: { each: { $divide: [12, '$n'] } } }] } },
      { refresh: { quarantined: 0, rows_written: 1 } },
    ],
  },

  the_same_after_a_group: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: '$n' } } }, { $sort: { n: -1 } }, { $set: { each: { $divide: [12, '$n'] } } }, { $match: { each: { $gt: 2 } } }, { $limit: 2 }],
    steps: [{ fill: [0, 5] }, { refresh: { strategy: 'delta' } }, { delete: { _id: { $gt: 1 } } }, { fails: 'group with _id 0:' }],
  },

  a_count_that_the_server_refuses: {
    before_8: 'later servers refuse the pipeline itself',
    pipeline: [{ $group: { _id: '$k', some: { $firstN: { input: '$n', n: 0 } } } }],
    steps: [
      { fill: [0, 2] }, { fails: "'n' must be greater than 0" },
      { define: { pipeline: [{ $group: { _id: '$k', some: { $topN: { output: '$n', sortBy: { n: 1 }, n: -1 } } } }] } }, { fails: "'n' must be greater than 0" },
      { define: { pipeline: [{ $group: { _id: '$k', some: { $maxN: { input: '$n', n: 1.5 } } } }] } }, { fails: "'n' must be of integral type" },
      { define: { pipeline: [{ $group: { _id: '$k', some: { $lastN: { input: '$n', n: 2.0 } } } }] } }, { refresh: { rows_written: 2 } },
    ],
  },

  large_inputs_are_not_kept_for_later: {
    pipeline: [{ $group: { _id: null, sizes: { $firstN: { n: 30, input: { $size: '$list' } } } } }],
    steps: [{ fill: [0, 30] }, { update: [{ _id: { $gt: 0 } }, [{ $set: { list: { $range: [0, 80000] } } }]] }, { update: [{ _id: 0 }, { $set: { list: [] } }] }, { refresh: { strategy: 'delta' } }],
  },

  a_failure_before_a_limit_is_read_again: {
    pipeline: [{ $unionWith: 'other' }, { $sort: { n: 1 } }, { $set: { each: { $divide: [12, '$k'] } } }, { $match: { each: { $gt: 0 } } }, { $limit: 2 }],
    oracle: [{ $unionWith: 'other' }, { $match: { k: { $ne: 0 } } }, { $sort: { n: 1 } }, { $set: { each: { $divide: [12, '$k'] } } }, { $limit: 2 }],
    settings: "on_error = 'quarantine'\n[sources.src]\nwatermark = '_id'",
    steps: [
      { fill: [0, 2] }, { insert: [{ _id: 'a', k: 1, n: 0.5 }], in: 'other' }, { refresh: { quarantined: 1 } },
      { update: [{ _id: 0 }, { $set: { k: 4 } }] }, { refresh: { quarantined: 0, rows_written: 1 } },
    ],
  },
}
