// Pipelines under a collation, be it the source's default or aggregate's option.
{
  a_group_shows_its_first_members_spelling: {
    create: { collation: { locale: 'en', strength: 2 } },
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 }, least: { $min: '$tag' }, tags: { $addToSet: '$tag' } } }],
    oracle: [{ $sort: { _id: 1 } }, { $group: { _id: '$k', n: { $sum: 1 }, least: { $top: { sortBy: { tag: 1, _id: 1 }, output: '$tag' } }, tags: { $addToSet: '$tag' } } }, { $set: { tags: { $sortArray: { input: '$tags', sortBy: 1 } } } }],
    documents: [{ _id: 3, k: 'Paris', tag: 'A' }, { _id: 1, k: 'paris', tag: 'B' }, { _id: 2, k: 'PARIS', tag: 'a' }, { _id: 4, k: { in: ['X'] } }, { _id: 5, k: { in: ['x'] } }],
    settings: 'batch_size = 1',
    steps: [
      { refresh: { strategy: 'delta', rows_written: 2 } },
      { rows: [{ _id: 'paris', n: 3, least: 'a', tags: ['a', 'B'] }], after: [{ $match: { _id: 'Paris' } }] },
      { delete: { _id: 1 } }, { refresh: { documents_read: 1, rows_written: 1, rows_deleted: 1 } },
      { rows: [{ _id: 'PARIS', n: 2, least: 'a', tags: ['a'] }], after: [{ $match: { _id: 'Paris' } }] },
      { lose: 'state' }, { refresh: { mode: 'rescan', rows_written: 0 } },
    ],
  },

  numbers_in_text_sort_as_numbers: {
    pipeline: "db.src.aggregate([{ $sort: { tags: 1, _id: 1 } }, { $limit: 2 }], { collation: { locale: 'en', numericOrdering: true } })",
    documents: [{ _id: 1, tags: ['10', '30'] }, { _id: 2, tags: '9' }, { _id: 3, tags: ['200', '8'] }],
    steps: [{ refresh: { strategy: 'delta' } }, { delete: { _id: 3 } }, { refresh: { documents_read: 1, rows_written: 1 } }],
  },

  a_join_matches_either_case: {
    create: { collation: { locale: 'en', strength: 2 } },
    pipeline: [{ $lookup: { from: 'users', localField: 'by', foreignField: 'name', as: 'user' } }],
    documents: [{ _id: 1, by: 'ann' }, { _id: 2, by: ['BOB'] }],
    steps: [
      { insert: [{ _id: 'a', name: 'Ann' }], in: 'users' }, { run: ['explain'], json: { missing_indexes: [] } },
      { refresh: { strategy: 'delta' } },
      { insert: [{ _id: 'A', name: 'bob' }], in: 'users' }, { refresh: { documents_read: 1, rows_written: 1 } },
    ],
  },

  only_a_joined_collection_has_one: {
    pipeline: [{ $unionWith: { coll: 'other', pipeline: [{ $match: { k: 'a' } }] } }, { $group: { _id: '$k' } }],
    steps: [
      { command: { create: 'other', collation: { locale: 'en', strength: 2 } } },
      { insert: [{ _id: 'a', k: 'A' }, { _id: 'B', k: 'a' }], in: 'other' }, { refresh: { strategy: 'delta', rows_written: 1 } },
      { delete: { _id: 'b' }, in: 'other' }, { refresh: { rows_deleted: 1 } },
    ],
  },

  ids_that_only_the_collation_holds_equal: {
    pipeline: "db.src.aggregate([{ $group: { _id: '$_id', n: { $sum: '$n' } } }], { collation: { locale: 'fr', strength: 1 } })",
    documents: [{ _id: 'E', n: 1 }, { _id: 'e', n: 2 }, { _id: 'é', n: 4 }, { _id: 'Z', n: 8 }, { _id: 'a', n: 16 }],
    settings: 'batch_size = 2',
    steps: [
      { refresh: { strategy: 'delta', rows_written: 3 } },
      { update: [{ _id: 'e' }, { $inc: { n: 32 } }] }, { reads_at_most: 4 },
      { delete: { _id: 'E' } }, { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  rows_that_keep_their_id_are_apart_as_in_the_source: {
    pipeline: "db.src.aggregate([{ $match: { k: 'x' } }, { $graphLookup: { from: 'other', startWith: '$k', connectFromField: 'k', connectToField: '_id', as: 'o' } }], { collation: { locale: 'en', strength: 2 } })",
    documents: [{ _id: 'a', k: 'x' }, { _id: 'A', k: 'X' }],
    steps: [
      { insert: [{ _id: 'X' }], in: 'other' }, { run: ['explain'], says: 'createIndex({ _id: 1, collated: 1 }' },
      { command: { createIndexes: 'other', indexes: [{ key: { _id: 1, collated: 1 }, name: 'by_id', collation: { locale: 'en', strength: 2 } }] } },
      { run: ['explain'], json: { missing_indexes: [] } }, { refresh: { rows_written: 2 } },
    ],
  },

  a_build_in_the_order_of_collated_ids: {
    create: { collation: { locale: 'en', strength: 2 } },
    pipeline: [{ $group: { _id: null, n: { $sum: '$n' } } }],
    documents: [{ _id: 'a', n: 1 }, { _id: 'B', n: 2 }, { _id: 'c', n: 4 }, { _id: 'D', n: 8 }, { _id: 'e', n: 16 }],
    settings: 'batch_size = 1',
    steps: [
      { kill: 'committed:3' }, { update: [{}, { $mul: { n: 3 } }] }, { refresh: { mode: 'build' } },
      { delete: { _id: 'a' } }, { insert: [{ _id: 'A', n: 100 }] }, { refresh: { mode: 'incremental' } },
    ],
  },

  a_sweep_over_collated_ids: {
    servers: ['standalone'],
    create: { collation: { locale: 'en', strength: 2 } },
    pipeline: [{ $count: 'n' }],
    settings: "[sources.src]\nwatermark = 'at'\nsweep = 'always'",
    documents: [{ _id: 'a', at: 1 }, { _id: 'B', at: 2 }, { _id: 'c', at: 3 }, { _id: 'D', at: 4 }],
    steps: [{ refresh: { strategy: 'delta' } }, { delete: { _id: 'c' } }, { refresh: { rows_written: 1 } }, { rows: [{ n: 3 }] }],
  },

  a_write_back_finds_its_document_in_any_case: {
    strategies: ['delta', 'full'],
    pipeline: "db.src.aggregate([{ $group: { _id: '$by', orders: { $sum: 1 } } }, { $project: { _id: 0, email: '$_id', orders: 1 } }, { $merge: { into: 'v', on: 'email', whenNotMatched: 'discard' } }], { collation: { locale: 'en', strength: 2 } })",
    documents: [{ _id: 1, by: 'ann@x' }, { _id: 2, by: 'ANN@x' }],
    theirs: [{ _id: 1, email: 'Ann@x' }],
    steps: [
      { command: { createIndexes: 'v', indexes: [{ key: { email: 1 }, name: 'email', unique: true, collation: { locale: 'en', strength: 2 } }] } },
      { run: ['refresh'], json: { rows_written: 1 } }, { rows: [{ _id: 1, email: 'Ann@x', orders: 2 }] }, { run: ['verify'] },
      { update: [{ _id: 1 }, { email: 'aNN@x' }], in: 'v' }, { delete: { _id: 1 } },
      { run: ['refresh'], json: { rows_written: 1 } }, { rows: [{ _id: 1, email: 'aNN@x', orders: 1 }] }, { run: ['verify'] },
      { run: ['rebuild', 'v'], json: { rows_written: 0 } },
      { run: ['drop', '--delete-target', 'v'] }, { rows: [{ _id: 1, email: 'aNN@x' }] },
    ],
  },

  a_plain_merge_respells_only_its_own_documents: {
    create: { collation: { locale: 'en', strength: 2 } },
    pipeline: [{ $group: { _id: '$k', n: { $sum: 1 } } }, { $merge: 'v' }],
    documents: [{ _id: 1, k: 'a' }, { _id: 2, k: 'A' }, { _id: 3, k: 'b' }, { _id: 4, k: 'B' }],
    steps: [
      { run: ['refresh'] }, { update: [{ _id: 'b' }, { $set: { note: 1 } }], in: 'v' }, { delete: { _id: { $in: [1, 3] } } },
      { run: ['refresh'], json: { strategy: 'delta', rows_written: 2 } }, { rows: [{ _id: 'A', n: 1 }, { _id: 'b', n: 1, note: 1 }] }, { run: ['verify'] },
    ],
  },

  bucket_takes_no_collation: {
    create: { collation: { locale: 'en' } },
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$k' } }],
    steps: [{ run: ['refresh'], exit: 2, says: 'has a collation' }],
  },
}
