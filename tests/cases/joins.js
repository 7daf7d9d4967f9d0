{
  both_sides_are_followed: {
    pipeline: [
      { $lookup: { from: 'customers', localField: 'k', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $group: { _id: '$customer.k', total: { $sum: '$n' } } },
    ],
    steps: [
      { fill: [0, 2000, 500] }, { fill: [0, 499, 7], in: 'customers' },
      { refresh: { strategy: 'delta', mode: 'build', rows_written: 7 } },
      { update: [{ _id: 5 }, { $set: { n: 0 } }] },
      { refresh: { mode: 'incremental', documents_read: 1, rows_written: 1 } }, { examined_at_most: 15 },
      { update: [{ _id: 5 }, { $set: { k: 'gold' } }], in: 'customers' },
      { refresh: { mode: 'incremental', changes: 1, documents_read: 1, rows_written: 2 } }, { examined_at_most: 40 },
      // These orders had found no customer, and were dropped.
      { insert: [{ _id: 499, k: 'new' }], in: 'customers' },
      { refresh: { mode: 'incremental', documents_read: 1, rows_written: 1 } },
      { delete: { _id: 5 }, in: 'customers' }, { kill: 'committed' },
      { refresh: { mode: 'incremental', rows_deleted: 1 } }, { examined_at_most: 40 },
      { insert: [{ _id: 'nobody ordered' }], in: 'customers' },
      { refresh: { documents_read: 1, rows_written: 0 } },
    ],
  },

  both_sides_by_watermark: {
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $lookup: { from: 'customers', localField: 'k', foreignField: '_id', as: 'customer' } }],
    settings: `[sources.src]\nwatermark = 'n'\n[sources.customers]\nwatermark = 'n'\nsweep = 'never'
               tombstones = { collection = 'gone', id = 'id', watermark = 'n' }`,
    steps: [
      { fill: [0, 2000, 500] }, { fill: [0, 500], in: 'customers' }, { command: { create: 'gone' } },
      { command: { createIndexes: 'src', indexes: [{ key: { n: 1 }, name: 'n' }] } },
      { command: { createIndexes: 'customers', indexes: [{ key: { n: 1 }, name: 'n' }] } },
      { refresh: { strategy: 'delta', mode: 'build' } },
      { update: [{ _id: 5 }, { $set: { k: 'gold', n: 600 } }], in: 'customers' },
      { refresh: { mode: 'incremental', rows_written: 4 } }, { examined_at_most: 80 },
      { delete: { _id: 7 }, in: 'customers' }, { insert: [{ id: 7, n: 1 }], in: 'gone' },
      { refresh: { mode: 'incremental', rows_written: 4 } }, { examined_at_most: 100 },
    ],
  },

  a_standalone_needs_a_watermark_on_each_side: {
    servers: ['standalone'],
    pipeline: [{ $lookup: { from: 'customers', localField: 'k', foreignField: '_id', as: 'customer' } }],
    settings: `[sources.src]\nwatermark = 'n'`,
    steps: [{ fill: [0, 3] }, { refresh: { strategy: 'full', reason: '[sources.customers]' } }],
  },

  a_compound_equality_dirties_only_its_rows: {
    pipeline: [{ $lookup: { from: 'prices', let: { k: '$k', odd: { $mod: ['$n', 2] } }, as: 'price', pipeline: [
      { $match: { $expr: { $and: [{ $eq: ['$item', { $toString: '$$k' }] }, { $eq: ['$$odd', '$odd'] }] } } },
      { $project: { _id: 0, price: 1 } },
    ] } }],
    steps: [
      { fill: [0, 60, 3] }, { insert: [{ _id: 1, item: '1', odd: 1, price: 5 }], in: 'prices' },
      { run: ['explain'], json: { missing_indexes: [] } },
      { refresh: { mode: 'build' } },
      { update: [{}, { $set: { price: 6 } }], in: 'prices' }, { refresh: { documents_read: 1, rows_written: 10 } },
      { update: [{}, { $set: { odd: 0 } }], in: 'prices' }, { refresh: { documents_read: 1, rows_written: 20 } },
    ],
  },

  arrays_null_and_missing_on_both_sides: {
    pipeline: [{ $lookup: { from: 'tags', localField: 'k', foreignField: 'a.k', as: 'found' } }, { $set: { found: '$found._id' } }],
    documents: [{ _id: 1, k: ['x', 'y'] }, { _id: 2, k: null }, { _id: 3 }, { _id: 4, k: 'z' }, { _id: 5, k: [['x', 'y']] }, { _id: 6, k: 1.0 }],
    steps: [
      { insert: [{ _id: 1, a: { k: 'q' } }], in: 'tags' }, { refresh: {} },
      { insert: [{ _id: 2, a: { k: ['x', 'y'] } }], in: 'tags' }, { refresh: { documents_read: 1, rows_written: 2 } },
      { insert: [{ _id: 3, a: [{ k: 'z' }, {}] }], in: 'tags' }, { refresh: { documents_read: 1, rows_written: 3 } },
      { update: [{ _id: 1 }, { $set: { 'a.k': Long('1') } }], in: 'tags' }, { refresh: { documents_read: 1, rows_written: 1 } },
      { update: [{ _id: 1 }, { $unset: { a: 1 } }], in: 'tags' }, { refresh: { rows_written: 3 } },
    ],
  },

  a_self_join_and_an_anti_join: {
    pipeline: [{ $lookup: { from: 'src', localField: '_id', foreignField: 'boss', as: 'reports' } }, { $match: { reports: [] } }],
    documents: [{ _id: 1 }, { _id: 2, boss: 1 }, { _id: 3, boss: 1 }],
    steps: [
      { refresh: { rows_written: 2 } },
      { update: [{ _id: 3 }, { $set: { boss: 2 } }] }, { refresh: { mode: 'incremental', rows_written: 1, rows_deleted: 1 } },
      { delete: { _id: { $gt: 1 } } }, { refresh: { mode: 'incremental', rows_written: 1, rows_deleted: 1 } },
    ],
  },

  a_chain_follows_each_link: {
    pipeline: [
      { $lookup: { from: 'links', localField: 'k', foreignField: '_id', as: 'l' } }, { $unwind: '$l' },
      { $lookup: { from: 'links', localField: 'l.to', foreignField: '_id', as: 'l' } }, { $unwind: '$l' },
      { $lookup: { from: 'links', localField: 'l.to', foreignField: '_id', as: 'l' } }, { $unwind: '$l' },
    ],
    steps: [
      { fill: [0, 100, 50] }, { insert: [{ _id: 1, to: 'a' }, { _id: 'a', to: 'b' }], in: 'links' }, { refresh: { rows_written: 0 } },
      { insert: [{ _id: 'b' }], in: 'links' }, { refresh: { documents_read: 3, rows_written: 2 } },
      { update: [{ _id: 'a' }, { $set: { to: 'c' } }], in: 'links' }, { refresh: { documents_read: 3, rows_deleted: 2 } },
      { update: [{ _id: 'b' }, { $set: { note: 'no longer reached' } }], in: 'links' }, { refresh: { documents_read: 3 } },
    ],
  },

  a_join_after_a_group_reads_no_source: {
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $lookup: { from: 'names', localField: '_id', foreignField: '_id', as: 'name' } }],
    steps: [
      { fill: [0, 1000] }, { fill: [0, 5], in: 'names' }, { refresh: { rows_written: 10 } },
      { update: [{ _id: 3 }, { $set: { k: 'renamed' } }], in: 'names' }, { kill: 'propagated' },
      { refresh: { mode: 'incremental', rows_written: 1 } }, { examined_at_most: 10 },
    ],
  },

  a_join_inside_a_join: {
    pipeline: [{ $lookup: { from: 'lines', let: { id: '$_id' }, as: 'lines', pipeline: [
      { $match: { $expr: { $eq: ['$k', '$$id'] } } },
      { $lookup: { from: 'products', localField: 'n', foreignField: '_id', as: 'product' } },
    ] } }],
    steps: [
      { fill: [0, 50] }, { fill: [0, 100, 50], in: 'lines' }, { fill: [0, 100], in: 'products' }, { refresh: { mode: 'build' } },
      { update: [{ _id: 70 }, { $set: { k: 'renamed' } }], in: 'products' },
      { refresh: { mode: 'incremental', documents_read: 1, rows_written: 1 } },
    ],
  },

  an_uncorrelated_join_dirties_rows_only_if_its_result_changes: {
    pipeline: [{ $lookup: { from: 'rates', as: 'rate', pipeline: [{ $sort: { n: -1 } }, { $limit: 1 }] } }],
    steps: [
      { fill: [0, 20] }, { fill: [0, 5], in: 'rates' }, { refresh: { mode: 'build' } },
      { delete: { _id: 1 }, in: 'rates' }, { refresh: { documents_read: 1, rows_written: 0 } },
      { delete: { _id: 4 }, in: 'rates' }, { refresh: { mode: 'incremental', documents_read: 1, rows_written: 20 } },
    ],
  },

  a_range_join_and_a_graph_dirty_only_their_rows: {
    pipeline: [
      { $lookup: { from: 'tiers', let: { n: '$n' }, as: 'tier', pipeline: [{ $match: { $expr: { $gte: ['$n', '$$n'] } } }, { $count: 'above' }] } },
      { $graphLookup: { from: 'tree', startWith: '$k', connectFromField: 'k', connectToField: '_id', as: 'up' } },
      { $set: { up: { $size: '$up' } } },
    ],
    steps: [
      { fill: [0, 8] }, { fill: [0, 3], in: 'tiers' }, { fill: [0, 6, 2], in: 'tree' },
      { run: ['explain'], says: 'dirty the rows of $graphLookup (stage 2) that probed' },
      { refresh: { mode: 'build' } },
      { insert: [{ n: 4 }], in: 'tiers' }, { refresh: { mode: 'incremental', documents_read: 6, rows_written: 5 } },
      { delete: { _id: 1 }, in: 'tree' }, { refresh: { mode: 'incremental', documents_read: 4, rows_written: 3 } },
      { insert: [{ _id: 9, k: 2, n: 1 }] }, { refresh: { documents_read: 1, rows_written: 1 } },
    ],
  },

  a_joined_document_that_breaks_its_key: {
    pipeline: [{ $lookup: { from: 'codes', let: { k: '$k' }, as: 'code', pipeline: [{ $match: { $expr: { $eq: [{ $toInt: '$code' }, '$$k'] } } }] } }],
    steps: [
      { fill: [0, 3] }, { insert: [{ _id: 1, code: '1' }], in: 'codes' }, { refresh: {} },
      { insert: [{ _id: 2, code: 'two' }], in: 'codes' }, { fails: "Failed to parse number 'two'" },
      { update: [{ _id: 2 }, { $set: { code: '2' } }], in: 'codes' }, { refresh: { mode: 'incremental', rows_written: 1 } },
    ],
  },

  a_side_that_fails_where_no_row_does_is_still_followed: {
    pipeline: [{ $lookup: { from: 'carts', let: { id: '$_id', type: '$type' }, as: 'found', pipeline: [
      { $match: { $expr: { $eq: ['$_id', '$$id'] } } }, { $unwind: '$items' }, { $match: { $expr: { $eq: ['$items.type', '$$type'] } } },
      { $set: { p: { $toInt: '$items.ref' } } }, { $lookup: { from: 'products', localField: 'p', foreignField: '_id', as: 'product' } },
    ] } }],
    documents: [{ _id: 1, type: 'product' }, { _id: 2, type: 'product' }],
    steps: [
      { fill: [0, 3], in: 'products' }, { insert: [{ _id: 1, items: [{ type: 'product', ref: '2' }, { type: 'note', ref: 'hi' }] }], in: 'carts' },
      { refresh: { strategy: 'delta' } },
      { update: [{ _id: 2 }, { $set: { n: 9 } }], in: 'products' }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { update: [{}, { $pop: { items: 1 } }], in: 'carts' }, { refresh: {} },
      { update: [{ _id: 2 }, { $set: { n: 8 } }], in: 'products' }, { refresh: { documents_read: 1, rows_written: 1 } },
    ],
  },

  a_document_that_comes_back_under_a_watermark: {
    pipeline: [{ $lookup: { from: 'names', localField: 'k', foreignField: '_id', as: 'name', pipeline: [{ $project: { name: 1 } }] } }],
    settings: `[sources.names]\nwatermark = 'at'\nsweep = 'never'`,
    steps: [
      { insert: [{ _id: 1, name: 'one', at: 1 }], in: 'names' }, { refresh: {} },
      { delete: {}, in: 'names' }, { insert: [{ _id: 1, k: 1 }] }, { refresh: {} },
      { insert: [{ _id: 1, name: 'one', at: 2 }], in: 'names' }, { refresh: { rows_written: 1 } },
    ],
  },

  a_joined_view_with_an_open_order_dirties_every_row: {
    pipeline: [{ $lookup: { from: 'cities', localField: 'k', foreignField: 'customer', as: 'city' } }],
    steps: [
      { fill: [0, 2] }, { fill: [0, 2], in: 'customers' }, { insert: [{ _id: 'z', k: 1, city: 'Zurich' }, { _id: 'b', k: 1, city: 'Bern' }], in: 'addresses' },
      { command: { create: 'cities', viewOn: 'customers', pipeline: [
        { $lookup: { from: 'addresses', localField: '_id', foreignField: 'k', as: 'all' } }, { $project: { customer: '$_id', city: { $first: '$all.city' } } },
      ] } },
      { refresh: { strategy: 'delta' } }, { update: [{ _id: 'z' }, { $set: { city: 'Zug' } }], in: 'addresses' }, { refresh: { rows_written: 1 } },
    ],
  },

  later_filters_and_limits_shield_a_stage_as_on_the_server: {
    pipeline: [
      { $set: { p: { $toInt: '$ref' } } }, { $lookup: { from: 'products', localField: 'p', foreignField: '_id', as: 'product' } },
      { $match: { type: 'product' } }, { $sort: { n: -1 } }, { $set: { share: { $divide: [1, '$n'] } } }, { $limit: 1 },
    ],
    documents: [{ _id: 1, type: 'product', ref: '1', n: 2 }, { _id: 2, type: 'note', ref: 'hi' }, { _id: 3, type: 'product', ref: '1', n: 0 }],
    steps: [{ fill: [0, 3], in: 'products' }, { refresh: { strategy: 'delta', rows_written: 1 } }],
  },

  the_latest_of_each_row_comes_from_an_index: {
    pipeline: [{ $lookup: { from: 'events', let: { k: '$k' }, as: 'latest', pipeline: [
      { $sort: { n: -1 } }, { $match: { $expr: { $eq: ['$k', '$$k'] } } }, { $limit: 1 },
    ] } }],
    steps: [
      { fill: [0, 2] }, { fill: [0, 1000, 2], in: 'events' }, { command: { createIndexes: 'events', indexes: [{ key: { k: 1, n: -1 }, name: 'k' }] } },
      { refresh: {} }, { delete: { _id: 999 }, in: 'events' }, { refresh: { rows_written: 1 } }, { examined_at_most: 15 },
    ],
  },

  an_inner_join_may_reuse_a_name_and_add_a_default: {
    pipeline: [{ $lookup: { from: 'lines', let: { id: '$_id' }, as: 'lines', pipeline: [
      { $match: { $expr: { $eq: ['$k', '$$id'] } } },
      { $lookup: { from: 'products', let: { id: '$n' }, as: 'product', pipeline: [{ $match: { $expr: { $eq: ['$_id', '$$id'] } } }] } },
      { $unionWith: { pipeline: [{ $documents: [{ last: true }] }] } },
    ] } }],
    steps: [
      { fill: [0, 20] }, { fill: [0, 20, 20], in: 'lines' }, { fill: [0, 20], in: 'products' }, { refresh: { strategy: 'delta' } },
      { delete: { _id: 7 }, in: 'products' }, { refresh: { documents_read: 3, rows_written: 1 } },
    ],
  },

  a_joined_collection_that_appears_later: {
    pipeline: [{ $lookup: { from: 'later', localField: 'k', foreignField: 'k', as: 'found' } }],
    steps: [{ fill: [0, 3] }, { refresh: { strategy: 'delta' } }, { fill: [0, 1], in: 'later' }, { refresh: { mode: 'rescan', rows_written: 1 } }],
  },

  a_union: {
    pipeline: [
      { $unionWith: { coll: 'archive', pipeline: [{ $match: { n: { $gt: 0 } } }] } },
      { $group: { _id: '$k', total: { $sum: '$n' }, all: { $push: '$n' } } },
    ],
    steps: [
      { fill: [0, 500] }, { fill: [0, 500], in: 'archive' }, { refresh: { strategy: 'delta', rows_written: 10 } },
      { delete: { _id: 7 }, in: 'archive' }, { refresh: { documents_read: 1, rows_written: 1 } }, { examined_at_most: 10 },
      { delete: { _id: 8 } }, { refresh: { documents_read: 1, rows_written: 1 } }, { examined_at_most: 10 },
    ],
  },

  mongodb_views_are_expanded: {
    pipeline: [
      { $unionWith: 'paid' },
      { $lookup: { from: 'totals', localField: 'k', foreignField: '_id', as: 'total' } },
      { $unset: '_id' },
    ],
    steps: [
      { fill: [0, 20] }, { fill: [0, 40], in: 'base' },
      { command: { create: 'paid', viewOn: 'base', pipeline: [{ $match: { n: { $lt: 10 } } }] } },
      { command: { create: 'totals', viewOn: 'base', pipeline: [{ $group: { _id: '$k', most: { $max: '$n' } } }] } },
      { refresh: { strategy: 'delta', rows_written: 30 } },
      { delete: { _id: 13 }, in: 'base' }, { refresh: { documents_read: 3, rows_written: 0 } },
      { delete: { _id: 33 }, in: 'base' }, { refresh: { documents_read: 3, rows_written: 3 } },
      { command: { collMod: 'paid', viewOn: 'base', pipeline: [{ $match: { n: { $lt: 11 } } }] } },
      { refresh: { mode: 'rescan', rows_written: 1 } },
    ],
  },

  a_mongodb_view_as_source: {
    pipeline: [{ $group: { _id: null, total: { $sum: '$double' } } }],
    steps: [
      { command: { drop: 'src' } }, { fill: [0, 500], in: 'base' },
      { command: { create: 'src', viewOn: 'base', pipeline: [{ $set: { double: { $multiply: ['$n', 2] } } }] } },
      { run: ['explain'], says: '$set (stage 1 of the MongoDB view src)' },
      { refresh: { strategy: 'delta', mode: 'build' } },
      { delete: { _id: 9 }, in: 'base' }, { refresh: { mode: 'incremental', rows_written: 1 } }, { examined_at_most: 6 },
    ],
  },

  a_name_that_no_collection_can_have: {
    pipeline: [{ $lookup: { from: '$odd', localField: 'k', foreignField: 'k', as: 'o' } }, { $graphLookup: { from: 'a$b', startWith: 1, connectFromField: 'k', connectToField: 'k', as: 'p' } }],
    steps: [
      { fill: [0, 2] }, { refresh: { strategy: 'delta' } }, { fill: [2, 3] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { define: { pipeline: [{ $unionWith: '$odd' }] } }, { refresh: { rows_written: 3 } },
    ],
  },

  an_index_is_named_for_each_join_at_any_depth: {
    pipeline: [{ $lookup: { from: 'other', let: { k: '$k' }, as: 'o', pipeline: [
      { $match: { $expr: { $eq: ['$k', '$$k'] } } },
      { $lookup: { from: 'third', as: 't', pipeline: [{ $match: { $expr: { $eq: ['$inner', '$$k'] } } }] } },
      { $group: { _id: '$n' } },
      { $graphLookup: { from: 'third', startWith: '$_id', connectFromField: 'n', connectToField: 'link', as: 'g' } },
    ] } }],
    steps: [
      { fill: [0, 2], in: 'other' }, { fill: [0, 2], in: 'third' },
      { run: ['explain'], json: { missing_indexes: 'createIndex({ k: 1 })' } },
      { run: ['explain'], json: { missing_indexes: 'createIndex({ inner: 1 })' } },
      { run: ['explain'], json: { missing_indexes: 'createIndex({ link: 1 })' } },
    ],
  },
}
