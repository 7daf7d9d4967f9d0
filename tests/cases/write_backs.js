// Views that own some fields of documents which the application owns. `owns` makes the oracle a real $merge.
{
  totals_on_customers: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', orders: { $sum: 1 }, total: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    owns: ['orders', 'total'],
    theirs: [{ _id: 0, name: 'zero' }, { _id: 1, name: 'one' }, { _id: 'idle', name: 'no orders' }],
    steps: [
      { fill: [0, 9, 3] },
      { run: ['explain'], says: '`orders` and `total` in the documents of' },
      { run: ['verify'], exit: 3, json: { missing: 2, extra: 0, different: 0, rows: 2 } },
      { refresh: { rows_written: 2 } },
      { refresh: { mode: 'idle' } },
      { update: [{ _id: 0 }, { $inc: { n: 5 } }] }, { refresh: { rows_written: 1 } },
      // Other fields are no business of the view's.
      { update: [{}, { $set: { seen: true } }], in: 'v' }, { refresh: { mode: 'idle' } },
      { update: [{ _id: 0 }, { name: 'replaced' }], in: 'v' }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 1 }, { $set: { total: -1 }, $unset: { orders: 1 } }], in: 'v' }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 'idle' }, { $set: { orders: 7 } }], in: 'v' }, { refresh: { rows_deleted: 1 } },
      { insert: [{ _id: 2, name: 'late' }], in: 'v' }, { refresh: { rows_written: 1 } },
      { delete: { _id: 0 }, in: 'v' }, { refresh: { rows_written: 0 } },
      { delete: { k: 1 } }, { refresh: { rows_deleted: 1 } },
      { rows: [{ _id: 1, name: 'one', seen: true }, { _id: 2, name: 'late', orders: 3, total: 15 }, { _id: 'idle', name: 'no orders', seen: true }] },
      { run: ['drop', '--delete-target', 'v'], says: 'its fields were removed' },
      { rows: [{ _id: 1, name: 'one', seen: true }, { _id: 2, name: 'late' }, { _id: 'idle', name: 'no orders', seen: true }] },
    ],
  },

  a_document_with_nothing_but_its_key_is_the_applications: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: 'v' }],
    steps: [
      { fill: [0, 2] }, { run: ['refresh'] },
      { insert: [{ _id: 'signed up' }], in: 'v' }, { delete: { _id: 0 } }, { run: ['refresh'] }, { run: ['rebuild', 'v'] }, { run: ['verify'] },
      { rows: [{ _id: 'signed up' }, { _id: 1, total: 1 }] },
      { run: ['drop', '--delete-target', 'v'] }, { rows: [{ _id: 'signed up' }] },
    ],
  },

  a_row_with_nothing_but_its_key_is_deleted: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', most: { $max: '$n' } } }, { $project: { odd: '$most.x' } }, { $merge: 'v' }],
    owns: ['odd'],
    steps: [{ fill: [0, 2] }, { refresh: { rows_written: 2 } }, { delete: { _id: 0 } }, { refresh: { rows_deleted: 1 } }],
  },

  drop_leaves_the_applications_index: {
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: 'v' }],
    owns: ['total'],
    steps: [
      { command: { createIndexes: 'v', indexes: [{ key: { email: 1 }, name: 'email' }] } },
      { fill: [0, 2] }, { refresh: {} }, { run: ['drop', '--delete-target', 'v'] }, { rows: [] }, { indexes: ['_id_', 'email'] },
    ],
  },

  a_row_in_quarantine_is_not_absent: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', orders: { $sum: 1 } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    settings: "on_error = 'quarantine'\nwhen_absent = '{ orders: 0 }'",
    steps: [
      { command: { create: 'v', validator: { orders: { $not: { $gte: 3 } } } } }, { insert: [{ _id: 0, name: 'a' }], in: 'v' },
      { fill: [0, 2, 1] }, { run: ['refresh'] }, { fill: [2, 3, 1] }, { run: ['refresh'], exit: 5 }, { rows: [{ _id: 0, name: 'a' }] },
    ],
  },

  mending_reads_none_of_the_source: {
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    owns: ['total'],
    steps: [
      { fill: [0, 3000, 300] }, { fill: [0, 300], in: 'v' }, { refresh: { rows_written: 300 } },
      { update: [{ _id: 7 }, { k: 'replaced' }], in: 'v' },
      { refresh: { mode: 'incremental', documents_read: 0, rows_written: 1 } }, { examined_at_most: 6 },
    ],
  },

  a_plain_merge_inserts_and_leaves_other_fields: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: 'v' }],
    owns: ['total'],
    steps: [
      { fill: [0, 6, 3] }, { refresh: { rows_written: 3 } }, { refresh: { mode: 'idle' } },
      { update: [{ _id: 1 }, { $set: { note: 'typed by hand' } }], in: 'v' },
      { update: [{}, { $inc: { n: 1 } }] }, { refresh: { rows_written: 3 } },
      { delete: { _id: 2 }, in: 'v' }, { refresh: { rows_written: 1 } },
      { delete: { k: { $in: [0, 1] } } }, { refresh: { rows_deleted: 2 } },
      { rows: [{ _id: 1, note: 'typed by hand' }, { _id: 2, total: 9 }] },
      { delete: { _id: 1 }, in: 'v' }, { refresh: { rows_deleted: 0 } },
      { insert: [{ _id: 'theirs', note: 1 }], in: 'v' }, { lose: 'state' }, { refresh: { rows_written: 0, rows_deleted: 0 } },
      { run: ['drop', '--delete-target', 'v'] }, { rows: [{ _id: 'theirs', note: 1 }] },
    ],
  },

  a_target_that_is_all_the_views_is_dropped: {
    pipeline: [{ $group: { _id: '$k' } }, { $merge: 'v' }],
    oracle: [{ $group: { _id: '$k' } }],
    steps: [
      { fill: [0, 3] }, { refresh: { rows_written: 3 } }, { delete: { _id: 0 } }, { refresh: { rows_deleted: 1 } },
      { run: ['drop', '--delete-target', 'v'], says: 'was deleted' },
    ],
  },

  nested_paths_by_a_pipeline: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [
      { $group: { _id: '$k', n: { $sum: 1 }, most: { $max: '$n' } } },
      { $merge: { into: 'v', let: { new: '$$ROOT', top: '$most' }, whenNotMatched: 'discard',
                  whenMatched: [{ $set: { 'stats.kind': 'counted', 'stats.orders': '$$new.n' } }, { $set: { stats: { twice: { $multiply: ['$$top', 2] } } } }] } },
    ],
    owns: ['stats.orders', 'stats.kind', 'stats.twice'],
    numbers: 'by value',
    theirs: [{ _id: 0, stats: { views: 3 } }, { _id: 1, name: 'one' }, { _id: 2, stats: null }],
    steps: [
      { fill: [0, 6, 3] }, { refresh: { rows_written: 3 } },
      { update: [{ _id: 0 }, { $inc: { 'stats.views': 1 } }], in: 'v' }, { refresh: { mode: 'idle' } },
      { update: [{ _id: 0 }, { $set: { stats: { views: 0 } } }], in: 'v' }, { refresh: { rows_written: 1 } },
      { delete: { k: 0 } }, { refresh: { rows_deleted: 1 } },
      { rows: [{ _id: 0, stats: { views: 0 } }], after: [{ $match: { _id: 0 } }] },
    ],
  },

  a_path_inside_another_value_is_refused: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $merge: { into: 'v', whenNotMatched: 'discard', whenMatched: [{ $set: { 'stats.n': '$$new.n' } }] } }],
    theirs: [{ _id: 0, stats: 'their text' }, { _id: 1 }],
    steps: [
      { fill: [0, 2] }, { run: ['refresh'], exit: 1, says: '`stats` is not a document' },
      { define: { settings: "on_error = 'quarantine'" } },
      { run: ['refresh'], exit: 5, json: { quarantined: 1 } }, { run: ['verify'], exit: 5, says: 'exact' },
      { rows: [{ _id: 0, stats: 'their text' }, { _id: 1, stats: { n: 1 } }] },
      { update: [{ _id: 0 }, { $unset: { stats: 1 } }], in: 'v' }, { run: ['refresh'], json: { quarantined: 0, rows_written: 1 } },
    ],
  },

  a_time_of_change_at_a_nested_path: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [
      { $group: { _id: '$k', n: { $sum: 1 } } }, { $set: { now: '$$NOW' } },
      { $merge: { into: 'v', whenNotMatched: 'discard', whenMatched: [{ $set: { 'stats.n': '$$new.n', 'stats.at': '$$NOW', at: '$$new.now' } }] } },
    ],
    theirs: [{ _id: 0 }, { _id: 1 }],
    steps: [
      { fill: [0, 2] }, { run: ['refresh'], json: { rows_written: 2 } },
      { fill: [10, 11] }, { run: ['refresh'], json: { rows_written: 1 } },
      { run: ['verify'], says: 'exact' }, { run: ['rebuild', 'v'], writes: 0 },
      { rows: [{ _id: 0 }, { _id: 1 }], after: [{ $match: { 'stats.at': { $gt: ISODate('2020-01-01') }, $expr: { $eq: ['$at', '$stats.at'] } } }, { $project: { _id: 1 } }] },
    ],
  },

  on_another_field: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $project: { _id: 0, sku: '$_id', total: 1 } }, { $merge: { into: 'v', on: 'sku', whenNotMatched: 'discard' } }],
    owns: ['total'],
    theirs: [{ _id: 'a', sku: 0 }, { _id: 'b', sku: 1 }, { _id: 'no sku' }, { _id: 'nor this' }],
    steps: [
      { fill: [0, 6, 3] },
      { fails: 'createIndex({ sku: 1 }, { unique: true })' },
      { command: { createIndexes: 'v', indexes: [{ key: { sku: -1 }, name: 'theirs', unique: true, sparse: true }] } },
      { refresh: { rows_written: 2 } }, { indexes: ['_id_', 'theirs'] },
      { update: [{ _id: 'a' }, { $set: { sku: 2 } }], in: 'v' }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 'b' }, { $set: { sku: 'unsold' } }], in: 'v' }, { refresh: { rows_deleted: 1 } },
      { update: [{ _id: 'a' }, { $unset: { sku: 1 } }], in: 'v' }, { refresh: { rows_deleted: 1 } },
      // A row with no key belongs to none of the documents that lack one.
      { insert: [{ _id: 'keyless', n: 1 }] }, { run: ['refresh'], writes: 0 }, { run: ['verify'], says: 'exact' },
    ],
  },

  a_document_that_gives_up_its_key_is_replaced: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $project: { _id: 0, sku: '$_id', total: 1 } }, { $merge: { into: 'v', on: 'sku' } }],
    owns: ['total'], ignore: ['_id'], numbers: 'by value',
    steps: [
      { fill: [0, 6, 3] }, { refresh: { rows_written: 3 } },
      { delete: { sku: 0 }, in: 'v' }, { refresh: { rows_written: 1 } },
      { delete: { sku: 0 }, in: 'v' }, { refresh: { rows_written: 1 } },
      { delete: { k: 2 } }, { refresh: { rows_deleted: 1 } }, { refresh: { mode: 'idle' } },
      { update: [{ sku: 1 }, { $set: { sku: 'renamed', note: 'theirs' } }], in: 'v' }, { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  into_its_own_source: {
    strategies: ['delta', 'full'],
    pipeline: [
      { $lookup: { from: 'reviews', localField: '_id', foreignField: 'product', as: 'reviews' } },
      { $set: { rating: { $avg: '$reviews.stars' }, 'stats.reviews': { $size: '$reviews' } } },
      { $unset: 'reviews' },
      { $merge: 'src' },
    ],
    owns: ['rating', 'stats.reviews'], into: 'src', numbers: 'by value',
    documents: [{ _id: 1, name: 'kettle', stats: { views: 1 } }, { _id: 2, name: 'mug' }],
    steps: [
      { insert: [{ _id: 1, product: 1, stars: 5 }, { _id: 2, product: 1, stars: 2 }], in: 'reviews' },
      { run: ['explain'], says: '`rating` and `stats.reviews`' },
      { refresh: { rows_written: 2 } }, { refresh: { mode: 'idle', changes: 0 } },
      { delete: { _id: 2 }, in: 'reviews' }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 1 }, { name: 'replaced' }] }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 2 }, { $set: { rating: 9 } }] }, { refresh: { rows_written: 1, changes: 0 } },
      { update: [{ _id: 2 }, { $set: { name: 'cup' } }] }, { refresh: { rows_written: 0 } },
      { insert: [{ _id: 3 }] }, { delete: { _id: 1 } }, { refresh: { rows_written: 1, rows_deleted: 0 } },
      { run: ['status'], json: { state: 'fresh' } },
      { run: ['drop', '--delete-target', 'v'] },
      { rows: [{ _id: 2, name: 'cup', stats: {} }, { _id: 3, stats: {} }], in: 'src' },
    ],
  },

  a_rank_on_the_sources_own_documents: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [
      { $match: { n: { $gte: 0 } } },
      { $setWindowFields: { partitionBy: '$k', sortBy: { n: -1 }, output: { rank: { $rank: {} } } } },
      { $merge: { into: 'src', whenMatched: 'replace' } },
    ],
    owns: ['rank'], into: 'src', numbers: 'by value',
    steps: [
      { fill: [0, 9, 3] }, { refresh: { rows_written: 9 } }, { refresh: { mode: 'idle' } },
      { update: [{ _id: 0 }, { $set: { k: 1, n: 100 } }] }, { refresh: { rows_written: 4 } },
      { update: [{ _id: 2 }, { $set: { n: -1, k: 'elsewhere' } }] }, { refresh: { rows_deleted: 1 } },
      { update: [{ _id: { $in: [2, 3] } }, { $set: { rank: 77 } }] }, { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  a_count_of_other_documents_of_the_source: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$boss', reports: { $sum: 1 } } }, { $merge: { into: 'src', whenNotMatched: 'discard' } }],
    // The server's $merge fails on the group of those who have no boss.
    oracle: [{ $match: { boss: { $ne: null } } }, { $group: { _id: '$boss', reports: { $sum: 1 } } }],
    owns: ['reports'], into: 'src',
    documents: [{ _id: 1 }, { _id: 2, boss: 1 }, { _id: 3, boss: 1 }, { _id: 4, boss: 3 }],
    steps: [{ refresh: { rows_written: 2 } }, { update: [{ _id: 4 }, { $set: { boss: 2 } }] }, { refresh: { rows_written: 1, rows_deleted: 1 } }],
  },

  when_absent_gives_values: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', orders: { $sum: 1 } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    settings: 'when_absent = "{ orders: 0 }"',
    owns: ['orders'], absent: { orders: 0 },
    theirs: [{ _id: 0, name: 'a' }, { _id: 1, name: 'b' }, { _id: 'idle', name: 'c' }],
    steps: [
      { fill: [0, 2] }, { run: ['verify'], exit: 3, json: { missing: 3 } }, { refresh: { rows_written: 3 } },
      { delete: { k: 1 } }, { refresh: { rows_deleted: 1 } },
      { insert: [{ _id: 'new' }], in: 'v' }, { refresh: { rows_written: 1 } },
      { update: [{ _id: 'idle' }, { $set: { orders: 4 } }], in: 'v' }, { run: ['verify'], exit: 3, json: { different: 1 } }, { refresh: {} },
      { lose: 'state' }, { refresh: { rows_written: 0, rows_deleted: 0 } },
      { run: ['drop', '--delete-target', 'v'] }, { rows: [], after: [{ $match: { orders: { $exists: true } } }] },
    ],
  },

  when_absent_keeps: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', last: { $max: '$n' } } }, { $merge: 'v' }],
    settings: 'when_absent = "keep"',
    steps: [
      { fill: [0, 3] }, { run: ['refresh'] }, { delete: { k: 1 } }, { run: ['refresh'], writes: 0 },
      { lose: 'state' }, { run: ['rebuild', 'v'], writes: 0 }, { run: ['verify'], says: 'exact' },
      { define: { pipeline: [{ $group: { _id: '$k', last: { $max: '$n' } } }] } },
      { delete: { k: 2 } }, { run: ['refresh'], writes: 0 }, { run: ['rebuild', 'v'], writes: 0 }, { run: ['verify'], says: 'exact' },
      { rows: [{ _id: 0, last: 0 }, { _id: 1, last: 1 }, { _id: 2, last: 2 }] },
      { define: { settings: 'when_absent = "{ last: null }"' } }, { run: ['refresh'], json: { rows_deleted: 2 } }, { run: ['verify'], says: 'exact' },
      { rows: [{ _id: 0, last: 0 }, { _id: 1, last: null }, { _id: 2, last: null }] },
    ],
  },

  values_that_are_there_need_adopt: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', orders: { $sum: 1 } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    owns: ['orders'],
    theirs: [{ _id: 0, name: 'right', orders: 1 }, { _id: 1, name: 'wrong', orders: 5 }, { _id: 'stale', name: 'private', orders: 3 }],
    steps: [
      { fill: [0, 2] },
      { fails: 'holds values in `orders` that this view did not write' },
      { run: ['verify'], exit: 3, json: { missing: 0, extra: 1, different: 1, examples: "[{ expected: { _id: 1, orders: 1 }, actual: { _id: 1, orders: 5 } }, { actual: { _id: 'stale', orders: 3 } }]" } },
      { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: "erase the values of 1 document" },
      { define: { settings: 'when_absent = "remove"' } },
      { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  an_edit_gives_fields_up_and_takes_others: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', a: { $sum: 1 }, b: { $sum: 2 } } }, { $merge: 'v' }],
    owns: ['a', 'b'],
    theirs: [{ _id: 0, name: 'zero', c: 'theirs' }],
    steps: [
      { fill: [0, 2] }, { refresh: {} },
      { define: { pipeline: [{ $group: { _id: '$k', a: { $sum: 1 } } }, { $merge: 'v' }] } }, { refresh: { rows_written: 2 } },
      { update: [{ _id: 0 }, { $set: { b: 'now theirs' } }], in: 'v' }, { run: ['rebuild', 'v'], writes: 0 },
      { define: { pipeline: [{ $group: { _id: '$k', a: { $sum: 1 }, c: { $sum: 3 } } }, { $merge: 'v' }], owns: ['a', 'c'] } },
      { fails: '--adopt' }, { run: ['refresh', '--adopt', 'v'], json: { rows_written: 2 } },
      { define: { pipeline: [{ $group: { _id: '$k', a: { $sum: 1 }, c: { $sum: 3 } } }, { $merge: { into: 'v', whenMatched: 'replace' } }] } },
      { fails: '--adopt' }, { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: 'never writes (b, name)' },
    ],
  },

  fields_that_only_the_rows_name: {
    strategies: ['delta', 'full'],
    pipeline: [{ $set: { copied: true } }, { $merge: 'v' }],
    owns: ['copied', 'a', 'b', 'c'], numbers: 'by value',
    documents: [{ _id: 1, a: 1 }, { _id: 2, b: 1 }],
    theirs: [{ _id: 1, note: 'theirs' }],
    steps: [
      { refresh: { rows_written: 2 } },
      { update: [{ _id: 1 }, { c: Timestamp(0, 0) }] }, { run: ['refresh'], json: { rows_written: 1 } }, { run: ['verify'], says: 'exact' },
      // With no state, the record says that `b` and `c` are the view's.
      { update: [{}, { $unset: { b: 1, c: 1 } }] }, { lose: 'state' }, { refresh: { rows_written: 2 } },
      { update: [{ _id: 2 }, { $set: { note: 'from the source' } }] }, { fails: 'holds values in `note`' },
      { update: [{ _id: 2 }, { $unset: { note: 1 } }] }, { refresh: { rows_written: 0 } },
      { update: [{ _id: 2 }, { $set: { note: 'from the source' } }] }, { fails: '--adopt' },
      { run: ['refresh', '--adopt', 'v'] }, { rows: [{ _id: 1, copied: true }, { _id: 2, copied: true, note: 'from the source' }] },
      { update: [{ _id: 2 }, [{ $replaceWith: { $setField: { field: 'x.y', input: '$$ROOT', value: 1 } } }]] }, { fails: 'a field called `x.y`' },
    ],
  },

  replace_with_discard: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $merge: { into: 'v', whenMatched: 'replace', whenNotMatched: 'discard' } }],
    theirs: [{ _id: 0, old: 1 }, { _id: 'no row', old: 1 }],
    steps: [
      { fill: [0, 2] }, { run: ['refresh', '--adopt', 'v'], exit: 1, writes: 0, says: 'never writes (old)' },
      { run: ['rebuild', '--yes', 'v'] }, { rows: [{ _id: 0, n: 1 }, { _id: 'no row', old: 1 }] }, { run: ['verify'], says: 'exact' },
      { delete: {} }, { run: ['refresh'] }, { rows: [{ _id: 0 }, { _id: 'no row', old: 1 }] },
    ],
  },

  a_target_that_comes_later: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    owns: ['n'],
    steps: [
      { fill: [0, 2] }, { run: ['explain'], says: 'every row is discarded' }, { refresh: { rows_written: 0 } },
      { insert: [{ _id: 1 }], in: 'v' }, { refresh: { rows_written: 1 } },
      { dump: 'v' }, { fill: [11, 12] }, { refresh: { rows_written: 1 } }, { restore: 'v' }, { refresh: { rows_written: 1 } },
    ],
  },

  a_validator_refuses_a_value: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$k', total: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    settings: "on_error = 'quarantine'",
    steps: [
      { command: { create: 'v', validator: { total: { $not: { $lt: 0 } } } } }, { insert: [{ _id: 0, name: 'a' }, { _id: 1, name: 'b' }], in: 'v' },
      { fill: [0, 2] }, { run: ['refresh'] },
      { update: [{}, { $inc: { n: -1 } }] }, { run: ['refresh'], exit: 5, json: { quarantined: 1 } }, { run: ['verify'], exit: 5, says: 'exact' },
      { rows: [{ _id: 0, name: 'a' }, { _id: 1, name: 'b', total: 0 }] },
      { update: [{}, { $inc: { n: 1 } }] }, { run: ['refresh'], json: { quarantined: 0, rows_written: 2 } },
    ],
  },

  an_edit_that_would_clear_most_is_blocked: {
    strategies: ['delta', 'bucket', 'full'],
    pipeline: [{ $group: { _id: '$_id', total: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }],
    owns: ['total'],
    steps: [
      { fill: [0, 150] }, { fill: [0, 1000], in: 'v' }, { refresh: { rows_written: 150 } },
      { define: { pipeline: [{ $match: { n: { $lt: 10 } } }, { $group: { _id: '$_id', total: { $sum: '$n' } } }, { $merge: { into: 'v', whenNotMatched: 'discard' } }] } },
      { fails: 'erase the values of 140 documents' }, { run: ['rebuild', '--yes', 'v'], json: { rows_deleted: 140 } }, { refresh: { mode: 'idle' } },
    ],
  },

  with_no_stream_a_sweep_mends_it: {
    strategies: ['delta', 'bucket'], servers: ['standalone'],
    pipeline: [{ $group: { _id: '$k', total: { $max: '$n' } } }, { $merge: 'v' }],
    settings: "[sources.src]\nwatermark = 'n'\nsweep = 'always'",
    owns: ['total'],
    theirs: [{ _id: 0, name: 'a' }],
    steps: [
      { fill: [0, 6, 3] }, { refresh: { rows_written: 3 } },
      { update: [{ _id: 0 }, { name: 'replaced' }], in: 'v' }, { delete: { _id: 1 }, in: 'v' }, { insert: [{ _id: 9, total: 1, name: 'b' }], in: 'v' },
      { refresh: { mode: 'incremental', rows_written: 2, rows_deleted: 1 } },
      { update: [{ _id: 0 }, { $set: { total: -1 } }], in: 'v' }, { run: ['verify', '--repair', 'v'], json: { different: 1, repaired: true } },
    ],
  },
}
