{
  one_child_costs_that_child_when_unwound: {
    pipeline: [{ $lookup: { from: 'kids', localField: '_id', foreignField: 'k', as: 'kid' } }, { $unwind: '$kid' },
               { $project: { _id: '$kid._id', parent: '$n', n: '$kid.n' } }],
    steps: [
      { fill: [0, 2] }, { fill: [0, 3000, 1], in: 'kids' }, { refresh: { rows_written: 3000 } },
      { insert: [{ _id: -1, k: 0, n: 5 }], in: 'kids' }, { refresh: { documents_read: 1, rows_written: 1 } },
      { examined_at_most: 4 }, { sent_at_most: 5 },
      { update: [{ _id: -1 }, { $set: { k: 1 } }], in: 'kids' }, { kill: 'committed' }, { refresh: { rows_written: 1 } },
      { delete: { _id: 1 } }, { delete: { _id: -1 }, in: 'kids' }, { refresh: { rows_deleted: 1 } }, { sent_at_most: 5 },
    ],
  },

  one_child_costs_that_child_when_counted_or_averaged: {
    pipeline: [{ $lookup: { from: 'kids', localField: '_id', foreignField: 'k', as: 'kids' } }, { $match: { kids: { $ne: [] } } },
               { $project: { count: { $size: '$kids' }, mean: { $avg: '$kids.n' }, most: { $max: '$kids.n' } } }],
    steps: [
      { fill: [0, 2] }, { fill: [0, 3000, 1], in: 'kids' }, { refresh: { rows_written: 1 } },
      { insert: [{ _id: -1, k: 0, n: 5 }], in: 'kids' }, { refresh: { documents_read: 1, rows_written: 1 } },
      { examined_at_most: 4 }, { sent_at_most: 5 },
      { update: [{ _id: 2999 }, { $set: { k: 1 } }], in: 'kids' }, { refresh: { rows_written: 2 } }, { sent_at_most: 8 },
    ],
  },

  one_child_costs_that_child_when_grouped_inside: {
    pipeline: [{ $lookup: { from: 'kids', let: { id: '$_id', rate: '$n' }, as: 'by_parity', pipeline: [
      { $match: { $expr: { $eq: ['$k', '$$id'] } } },
      { $group: { _id: { $mod: ['$n', 2] }, total: { $sum: { $multiply: ['$n', '$$rate'] } } } }, { $sort: { _id: -1 } },
    ] } }],
    steps: [
      { fill: [0, 3] }, { fill: [0, 3000, 2], in: 'kids' }, { refresh: { rows_written: 3 } },
      { insert: [{ _id: -1, k: 1, n: 4 }], in: 'kids' }, { refresh: { documents_read: 1, rows_written: 1 } },
      { examined_at_most: 4 }, { sent_at_most: 5 },
      { update: [{ _id: 1 }, { $set: { n: 7 } }] }, { kill: 'caught_up' }, { refresh: { rows_written: 1 } },
    ],
  },

  a_field_that_is_not_read_costs_nothing_on_either_side: {
    pipeline: [{ $lookup: { from: 'owners', localField: 'k', foreignField: '_id', as: 'owner' } }, { $unwind: '$owner' },
               { $project: { level: '$owner.a.level', first: { $arrayElemAt: ['$list.x', 0] } } }],
    documents: [{ _id: 1, k: 0, list: [{ x: 1 }, { x: 2 }] }],
    steps: [
      { insert: [{ _id: 0, a: { level: 1 } }], in: 'owners' }, { refresh: { rows_written: 1 } },
      { update: [{}, { $set: { seen: 1, 'a.note': 'x' } }], in: 'owners' }, { update: [{}, { $set: { note: 'y' } }] },
      { refresh: { documents_read: 0, rows_written: 0 } }, { examined_at_most: 2 },  // taking the snapshot touches each input
      { update: [{}, { $set: { 'list.0.x': 3 } }] }, { refresh: { rows_written: 1 } },
      { update: [{}, { $pop: { list: -1 } }] }, { refresh: { rows_written: 1 } },
      { update: [{}, [{ $set: { list: [] } }]] }, { refresh: { rows_written: 1 } },
      { update: [{}, { $unset: { a: 1 } }], in: 'owners' }, { refresh: { rows_written: 1 } },
    ],
  },

  every_shape_of_local_and_foreign_value: {
    pipeline: [{ $facet: {
      top: [{ $lookup: { from: 'src', localField: 'a', foreignField: 'a', as: 'm' } }, { $project: { m: '$m._id' } }],
      below: [{ $lookup: { from: 'src', localField: 'a.b', foreignField: 'a.b', as: 'm' } }, { $project: { m: '$m._id' } }],
      down: [{ $lookup: { from: 'src', localField: 'a', foreignField: 'a.b', as: 'm' } }, { $project: { m: '$m._id' } }],
      equal: [{ $lookup: { from: 'src', let: { v: '$a.b' }, pipeline: [{ $match: { $expr: { $eq: ['$a', '$$v'] } } }], as: 'm' } }, { $project: { m: '$m._id' } }],
      among: [{ $lookup: { from: 'src', let: { v: ['$a', '$a.b'] }, pipeline: [{ $match: { $expr: { $in: ['$a', '$$v'] } } }], as: 'm' } }, { $project: { m: '$m._id' } }],
    } }],
    documents: [
      { _id: 0 }, { _id: 1, a: null }, { _id: 2, a: 1 }, { _id: 3, a: 1.0 }, { _id: 4, a: [] }, { _id: 5, a: [null] }, { _id: 6, a: [1, 2] },
      { _id: 7, a: [[1, 2]] }, { _id: 8, a: [[]] }, { _id: 9, a: {} }, { _id: 10, a: { b: 1 } }, { _id: 11, a: { b: null } },
      { _id: 12, a: { b: [] } }, { _id: 13, a: { b: [1, 2] } }, { _id: 14, a: [{ b: 1 }, {}] }, { _id: 15, a: [{ b: [1, [1, 2]] }] },
      { _id: 16, a: [[{ b: 1 }]] }, { _id: 17, a: [1, { b: 2 }] }, { _id: 18, a: [{ b: [] }] }, { _id: 19, a: /x/ }, { _id: 20, a: 'x' },
      { _id: 21, a: [/x/, 2] }, { _id: 22, a: [{}] }, { _id: 23, a: [{ b: [] }, { b: 2 }] }, { _id: 24, a: { b: [[]] } }, { _id: 25, a: NaN },
    ],
    steps: [{ refresh: { strategy: 'delta' } }],
  },

  a_failing_match_sets_aside_only_the_rows_that_meet_it: {
    pipeline: [{ $lookup: { from: 'kids', localField: '_id', foreignField: 'k', as: 'kid', pipeline: [{ $set: { each: { $divide: [6, '$n'] } } }] } },
               { $unwind: '$kid' }, { $group: { _id: null, each: { $sum: '$kid.each' } } }],
    oracle: [{ $lookup: { from: 'kids', localField: '_id', foreignField: 'k', as: 'kid' } }, { $match: { 'kid.n': { $ne: 0 } } },
             { $unwind: '$kid' }, { $group: { _id: null, each: { $sum: { $divide: [6, '$kid.n'] } } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [1, 3] }, { fill: [0, 4, 3], in: 'kids' }, { refresh: { quarantined: 0 } },
      { insert: [{ _id: 'bad', k: 1, n: 0 }], in: 'kids' }, { refresh: { mode: 'incremental', quarantined: 1, rows_written: 1 } },
      { insert: [{ _id: 0, k: 0 }] }, { kill: 'propagated' }, { refresh: { quarantined: 2 } },
      { delete: { _id: 0 } }, { delete: { _id: 'bad' }, in: 'kids' }, { refresh: { mode: 'incremental', quarantined: 0, rows_written: 1 } },
    ],
  },

  a_pair_that_fails_sets_its_document_aside_whole: {
    pipeline: [{ $lookup: { from: 'kids', localField: '_id', foreignField: 'k', as: 'kid' } }, { $unwind: '$kid' },
               { $group: { _id: null, each: { $sum: { $divide: [60, '$kid.n'] } } } }],
    oracle: [{ $lookup: { from: 'kids', localField: '_id', foreignField: 'k', as: 'kid' } }, { $match: { 'kid.n': { $ne: 0 } } },
             { $unwind: '$kid' }, { $group: { _id: null, each: { $sum: { $divide: [60, '$kid.n'] } } } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { fill: [0, 2] }, { fill: [0, 6, 2], in: 'kids' }, { refresh: { quarantined: 1 } },
      { update: [{ _id: 0 }, { $set: { n: 6 } }], in: 'kids' }, { refresh: { quarantined: 0, rows_written: 1 } },
      { update: [{ _id: 3 }, { $set: { n: 0 } }], in: 'kids' }, { kill: 'propagated' }, { refresh: { quarantined: 1 } },
    ],
  },

  a_failure_that_no_row_may_meet_moves_the_join_to_the_server: {
    pipeline: [{ $lookup: { from: 'codes', let: { k: '$k' }, as: 'code', pipeline: [
      { $match: { $expr: { $cond: [{ $regexMatch: { input: '$code', regex: '^[0-9]+$' } }, true, false] } } },
      { $match: { $expr: { $eq: [{ $toInt: '$code' }, '$$k'] } } },
    ] } }],
    steps: [
      { fill: [0, 3] }, { insert: [{ _id: 1, code: '1' }], in: 'codes' }, { refresh: {} },
      { insert: [{ _id: 2, code: 'two' }], in: 'codes' }, { refresh: { mode: 'rescan', reason: 'its joins now run on the server', rows_written: 0 } },
      { insert: [{ _id: 3, code: '2' }], in: 'codes' }, { refresh: { mode: 'incremental', rows_written: 1 } },
    ],
  },

  a_band_dirties_the_rows_in_it: {
    pipeline: [{ $lookup: { from: 'bands', let: { n: '$n' }, as: 'band', pipeline: [
      { $match: { $expr: { $and: [{ $lte: ['$from', '$$n'] }, { $lt: ['$$n', '$to'] }] } } }] } }],
    steps: [
      { fill: [0, 1000] }, { insert: [{ _id: 1, from: 0, to: 10 }, { _id: 2, from: 10, to: 20 }, { _id: 3, from: 20, to: MaxKey() }], in: 'bands' },
      { refresh: { mode: 'build' } },
      { update: [{ _id: 2 }, { $set: { name: 'teens' } }], in: 'bands' }, { refresh: { documents_read: 11, rows_written: 10 } },
      { update: [{ _id: 2 }, { $set: { to: 24.5 } }], in: 'bands' }, { refresh: { documents_read: 16, rows_written: 15 } },
      { insert: [{ _id: 'no n' }] }, { refresh: {} },
      { insert: [{ _id: 4, to: null }], in: 'bands' }, { refresh: { documents_read: 2, rows_written: 1 } },
    ],
  },

  a_node_dirties_the_rows_that_reached_it: {
    pipeline: [{ $graphLookup: { from: 'tree', startWith: '$k', connectFromField: 'up', connectToField: '_id', as: 'path' } }],
    steps: [
      { fill: [0, 500, 100] }, { insert: [{ _id: 1, up: 'a' }, { _id: 2, up: ['a', 'b'] }, { _id: 'a' }], in: 'tree' },
      { refresh: { mode: 'build' } },
      { insert: [{ _id: 'b', up: 'c' }], in: 'tree' }, { refresh: { documents_read: 6, rows_written: 5 } },
      { update: [{ _id: 'a' }, { $set: { name: 'root' } }], in: 'tree' }, { refresh: { documents_read: 11, rows_written: 10 } },
      { insert: [{ _id: 'c' }], in: 'tree' }, { refresh: { documents_read: 6, rows_written: 5 } },
    ],
    oracle: [{ $graphLookup: { from: 'tree', startWith: '$k', connectFromField: 'up', connectToField: '_id', as: 'path' } },
             { $set: { path: { $sortArray: { input: '$path', sortBy: { _id: 1 } } } } }],
  },

  a_field_that_was_missing_keeps_its_position_across_a_join: {
    pipeline: [{ $set: { first: '$absent' } }, { $lookup: { from: 'other', let: { k: '$k' }, as: 'o', pipeline: [
      { $set: { at: '$absent', n2: 1 } }, { $match: { $expr: { $eq: ['$at', '$$k'] } } }, { $set: { at: { $toString: '$$k' } } },
    ] } }, { $set: { first: 1 } }, { $replaceWith: { _id: '$_id', whole: '$$ROOT' } }],
    documents: [{ _id: 1 }],
    steps: [{ insert: [{ _id: 1 }], in: 'other' }, { refresh: { strategy: 'delta' } }],
  },
}
