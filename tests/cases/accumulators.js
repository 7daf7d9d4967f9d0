{
  ordered_accumulators_read_no_other_member: {
    pipeline: [
      { $sort: { n: -1 } },
      { $group: {
        _id: '$k', first: { $first: '$_id' }, last: { $last: '$_id' }, firsts: { $firstN: { n: 2, input: '$n' } },
        lasts: { $lastN: { n: 2, input: '$absent' } }, least: { $minN: { n: 2, input: '$n' } }, most: { $maxN: { n: 2, input: '$n' } },
        top: { $top: { sortBy: { n: 1 }, output: ['$_id', '$n'] } }, bottoms: { $bottomN: { n: 3, sortBy: { n: 1 }, output: '$_id' } },
        all: { $push: '$n' }, pop: { $stdDevPop: '$n' }, sample: { $stdDevSamp: '$n' },
      } },
    ],
    steps: [
      { fill: [0, 300, 3] }, { run: ['explain'], says: 'update the touched groups of $group (stage 2) in local state' },
      { refresh: { strategy: 'delta', rows_written: 3 } },
      { delete: { _id: { $in: [0, 297] } } }, { refresh: { documents_read: 2, rows_written: 1 } }, { examined_at_most: 8 },
      { update: [{ _id: 151 }, { $set: { n: 1000 } }] }, { refresh: { documents_read: 1, rows_written: 1 } },
    ],
  },

  open_orders_go_by_id_and_position: {
    pipeline: [{ $unwind: '$items' }, { $sort: { 'items.rank': 1 } }, { $project: { _id: 0, name: '$items.name' } }, { $group: { _id: null, names: { $push: '$name' } } }],
    oracle: [
      { $unwind: { path: '$items', includeArrayIndex: 'at' } }, { $sort: { 'items.rank': 1, _id: 1, at: 1 } },
      { $group: { _id: null, names: { $push: '$items.name' } } },
    ],
    documents: [{ _id: 2, items: [{ name: 'c', rank: 1 }, { name: 'a', rank: 0 }, { name: 'd', rank: 1 }] }, { _id: 1, items: [{ name: 'b', rank: 1 }] }],
    steps: [{ refresh: { strategy: 'delta' } }, { rows: [{ _id: null, names: ['a', 'b', 'c', 'd'] }] }],
  },

  an_unsorted_first_is_warned_about: {
    pipeline: [{ $group: { _id: '$k', first: { $first: '$n' } } }],
    oracle: [{ $sort: { _id: 1 } }, { $group: { _id: '$k', first: { $first: '$n' } } }],
    documents: [{ _id: 2, k: 1, n: 'second' }, { _id: 1, k: 1, n: 'first' }],
    steps: [
      { run: ['explain'], json: { warnings: 'has no order for $first' } }, { refresh: {} }, { delete: { _id: 1 } }, { refresh: { rows_written: 1 } },
      { define: { pipeline: [{ $sort: { n: 1 } }, { $group: { _id: '$k', first: { $first: '$n' } } }] } },
      { run: ['explain'], json: { warnings: 'orders $first by { n: 1 }, which can tie' } },
      { define: { pipeline: [{ $sort: { n: 1, _id: 1 } }, { $group: { _id: '$k', first: { $first: '$n' } } }] } },
      { run: ['explain'], json: { warnings: [] } },
    ],
  },

  a_deviation_does_not_drift: {
    pipeline: [{ $group: { _id: null, pop: { $stdDevPop: '$n' }, sample: { $stdDevSamp: '$n' } } }],
    documents: [{ _id: 1, n: 1 }],
    steps: [
      { refresh: {} }, { rows: [{ _id: null, pop: 0.0, sample: null }] },
      { insert: [{ _id: 2, n: Decimal128('3') }, { _id: 3, n: 1e100 }, { _id: 4, n: 'text' }] }, { refresh: {} },
      { insert: [{ _id: 5, n: Infinity }] }, { refresh: {} },
      { delete: { _id: { $gt: 2 } } }, { refresh: {} }, { rows: [{ _id: null, pop: 1.0, sample: 1.4142135623730951 }] },
    ],
  },

  a_set_keeps_a_value_while_any_member_has_it: {
    pipeline: [{ $group: { _id: null, set: { $addToSet: '$k' } } }],
    oracle: [{ $group: { _id: null, set: { $addToSet: '$k' } } }, { $set: { set: { $sortArray: { input: '$set', sortBy: 1 } } } }],
    documents: [{ _id: 1, k: 1 }, { _id: 2, k: 'a' }, { _id: 3 }, { _id: 4, k: null }, { _id: 5, k: 'a' }],
    steps: [
      { refresh: {} }, { delete: { _id: 2 } }, { refresh: { rows_written: 0 } },
      { insert: [{ _id: 6, k: 1.0 }] }, { delete: { _id: { $in: [1, 5] } } }, { refresh: {} }, { rows: [{ _id: null, set: [null, 1.0] }] },
    ],
  },

  a_counted_set_has_no_size_limit: {
    pipeline: [{ $group: { _id: null, seen: { $addToSet: '$long' } } }, { $match: { $expr: { $gt: [{ $size: '$seen' }, 0] } } }, { $project: { n: { $size: '$seen' } } }],
    steps: [
      { fill: [0, 200] },
      { update: [{}, [{ $set: { long: { $reduce: { input: { $range: [0, 15] }, initialValue: { $toString: { $add: ['$n', 100] } }, in: { $concat: ['$$value', '$$value'] } } } } }]] },
      { refresh: { strategy: 'delta' } }, { rows: [{ _id: null, n: 200 }] },
      { delete: { _id: 1 } }, { refresh: { documents_read: 1 } }, { rows: [{ _id: null, n: 199 }] },
      { define: { pipeline: [{ $group: { _id: null, seen: { $addToSet: '$long' } } }, { $project: { one: { $first: '$seen' } } }] } },
      { fails: 'too large to pass on' },
    ],
  },

  other_accumulators_recompute_their_group: {
    pipeline: [{ $group: { _id: { k: '$k' }, merged: { $mergeObjects: { n: '$n' } }, some: { $firstN: { n: { $add: [1, 1] }, input: '$n' } } } }],
    steps: [
      { fill: [0, 500] }, { insert: [{ _id: 500 }, { _id: 501, k: null }] }, { run: ['explain'], says: 'recompute the touched groups of $group' },
      { refresh: { strategy: 'delta', rows_written: 11 } },
      { delete: { _id: { $in: [499, 500] } } }, { kill: 'recomputed' }, { refresh: { rows_written: 2 } }, { examined_at_most: 6 },
    ],
  },

  counts_and_buckets: {
    pipeline: [{ $sortByCount: '$k' }, { $bucket: { groupBy: '$count', boundaries: [1, 3], default: 'many' } }, { $count: 'kinds' }],
    steps: [
      { refresh: { strategy: 'delta', rows_written: 0 } }, { fill: [0, 21] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { delete: { _id: 0 } }, { refresh: { rows_written: 1, rows_deleted: 0 } }, { delete: {} }, { refresh: { rows_deleted: 1 } },
    ],
  },

  a_count_has_no_place_kept_for_an_id: {
    pipeline: [{ $count: 'n' }, { $set: { _id: 'all' } }, { $replaceWith: { was: '$$ROOT' } }],
    steps: [{ fill: [0, 2] }, { refresh: {} }, { rows: [{ was: { n: 2, _id: 'all' } }] }],
  },

  a_leaderboard: {
    pipeline: [{ $group: { _id: '$k', score: { $sum: '$n' } } }, { $sort: { score: -1 } }, { $limit: 3 }, { $project: { _id: 0, player: '$_id', score: 1 } }],
    steps: [
      { fill: [0, 500, 100] }, { refresh: { strategy: 'delta', rows_written: 3 } },
      { update: [{ _id: 1 }, { $inc: { n: 1 } }] }, { refresh: { rows_written: 0 } }, { examined_at_most: 6 },
      { update: [{ _id: 97 }, { $inc: { n: 100 } }] }, { refresh: { rows_written: 1, rows_deleted: 0 } },
      { delete: { k: 99 } }, { refresh: { rows_written: 1, rows_deleted: 1 } }, { examined_at_most: 16 },
    ],
  },

  a_closing_sort_suggests_its_index: {
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $sort: { total: -1 } }],
    steps: [{ fill: [0, 5] }, { run: ['explain'], says: 'indexes = ["{ key: { total: -1 } }"]' }, { refresh: { strategy: 'delta' } }],
  },

  a_sort_sees_the_scalars_of_an_array: {
    pipeline: [{ $sort: { 'items.k': 1 } }, { $limit: 1 }, { $project: { n: 1 } }],
    documents: [{ _id: 1, n: 1, items: [{ k: 1 }] }, { _id: 2, n: 2, items: ['no k', { k: 2 }] }],
    steps: [{ refresh: {} }, { rows: [{ _id: 2, n: 2 }] }],
  },

  a_sort_by_parallel_arrays_fails_as_on_the_server: {
    pipeline: [{ $sort: { a: 1, b: 1 } }, { $limit: 1 }],
    steps: [{ insert: [{ _id: 1, a: [1], b: 2 }] }, { refresh: {} }, { insert: [{ _id: 2, a: [1, 2], b: [3, 4] }] }, { fails: 'parallel arrays' }],
  },

  a_large_recomputed_group_writes_only_its_row: {
    since_7: '$median is new in 7.0',
    pipeline: [{ $group: { _id: '$k', middle: { $median: { input: '$n', method: 'approximate' } }, last: { $last: '$note' } } }],
    steps: [
      { fill: [0, 80000, 1] }, { fill: [80000, 160000, 1] }, { fill: [160000, 240000, 1] }, { refresh: { mode: 'build' } },
      { insert: [{ _id: 'a', k: 0, n: -5, note: 'odd one out' }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { examined_at_most: 3 }, { inserted_at_most: 1 },
    ],
  },
}
