{
  an_id_that_changes_under_another_key: {
    strategies: ['bucket', 'delta'],
    pipeline: [{ $group: { _id: '$device', newest: { $max: '$seq' } } }, { $project: { _id: '$newest', device: '$_id' } }],
    settings: "key = ['device']",
    documents: [{ _id: 1, device: 'a', seq: 1 }, { _id: 2, device: 'b', seq: 2 }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 3, device: 'a', seq: 3 }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      // One row takes the _id that the other gives up.
      { insert: [{ _id: 4, device: 'a', seq: 4 }, { _id: 5, device: 'b', seq: 3 }] }, { refresh: { mode: 'incremental', rows_written: 2 } },
      { insert: [{ _id: 6, device: 'b', seq: 9 }] }, { run: ['rebuild', 'v'], json: { rows_written: 1 } }, { refresh: { rows_written: 0 } },
    ],
  },

  an_array_that_is_unwound_twice: {
    strategies: ['bucket'],
    pipeline: [{ $unwind: '$grid' }, { $unwind: '$grid' }, { $group: { _id: '$grid', n: { $sum: 1 } } }],
    documents: [{ _id: 1, grid: [[7, 8], [9]] }],
    steps: [
      { refresh: {} }, { insert: [{ _id: 2, grid: [[7]] }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { define: { pipeline: [{ $unwind: '$grid' }, { $set: { cell: '$grid' } }, { $unwind: '$cell' }, { $group: { _id: '$cell', n: { $sum: 1 } } }] } },
      { refresh: {} }, { insert: [{ _id: 3, grid: [[8]] }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
    ],
  },

  a_key_with_an_unwound_array_inside: {
    strategies: ['bucket'],
    pipeline: [{ $unwind: '$item.tags' }, { $group: { _id: '$item', n: { $sum: 1 } } }],
    documents: [{ _id: 1, item: { tags: ['a', 'b'] } }],
    steps: [{ refresh: {} }, { insert: [{ _id: 2, item: { tags: ['a'] } }] }, { refresh: { mode: 'incremental', rows_written: 1 } }],
  },

  arrays_within_each_other_still_use_an_index: {
    strategies: ['bucket'],
    pipeline: [{ $unwind: '$items' }, { $unwind: '$items.tags' }, { $group: { _id: '$items.tags', n: { $sum: 1 } } }],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { 'items.tags': 1 }, name: 'tags' }] } },
      { fill: [0, 200] }, { update: [{}, [{ $set: { items: [{ tags: ['$_id'] }] } }]] }, { refresh: {} },
      { insert: [{ _id: 'new', items: [{ tags: [7, 8] }] }] }, { reads_at_most: 30 },
    ],
  },

  years_that_date_operators_do_not_take: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { year: { $year: '$due' }, month: { $month: '$due' }, k: '$k' }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, due: ISODate('2999-01-01') }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 2, due: new Date(568971820800000) }, { _id: 3, due: new Date(-70000000000000) }, { _id: 4, due: ISODate('9999-12-31') }] },
      { refresh: { mode: 'incremental', rows_written: 3 } },
      { insert: [{ _id: 5, due: new Date(568971820800001) }] }, { refresh: { mode: 'incremental', rows_written: 1 } },
      { define: { settings: "time_field = 'due'\nfreeze_after = '7d'" } },
      { run: ['rebuild', 'v'], json: { rows_written: 0, rows_deleted: 0 } },
      { delete: { _id: { $in: [2, 3] } } }, { refresh: { rows_written: 1, rows_deleted: 1 } },
    ],
  },

  two_rows_swap_a_unique_value: {
    strategies: ['bucket'],
    servers: ['replica_set', 'standalone'],
    pipeline: [{ $group: { _id: '$player', seat: { $max: '$seat' } } }],
    settings: "batch_size = 1\nindexes = ['{ key: { seat: 1 }, unique: true }']\n[sources.src]\nwatermark = 'at'",
    documents: [{ _id: 1, player: 'a', seat: 1, at: 1 }, { _id: 2, player: 'b', seat: 2, at: 1 }],
    steps: [
      { refresh: {} },
      { update: [{}, [{ $set: { seat: { $subtract: [3, '$seat'] }, at: 2 } }]] }, { refresh: { mode: 'incremental', rows_written: 2 } },
      { update: [{}, [{ $set: { seat: { $subtract: [3, '$seat'] } } }]] }, { run: ['rebuild', 'v'], json: { rows_written: 2 } },
      { refresh: { rows_written: 0 } },
    ],
  },

  a_real_clash_costs_no_other_row: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: '$_id', seat: { $max: '$n' } } }],
    settings: "indexes = ['{ key: { seat: 1 }, unique: true }']",
    steps: [
      { fill: [0, 4] }, { refresh: {} },
      { update: [{ _id: { $lt: 2 } }, [{ $set: { n: { $subtract: [1, '$n'] } } }]] }, { update: [{ _id: 2 }, { $set: { n: 3 } }] },
      { fails: 'cannot write the row { _id: 2 }' },
      { define: { settings: "indexes = ['{ key: { seat: 1 }, unique: true }']\non_error = 'quarantine'", oracle: [{ $match: { _id: { $ne: 2 } } }, { $project: { seat: '$n' } }] } },
      { refresh: { quarantined: 1 } },
    ],
  },

  a_new_unique_index_waits_for_the_rows_that_it_needs: {
    strategies: ['bucket', 'delta'],
    pipeline: [{ $group: { _id: '$_id', seat: { $max: '$k' } } }],
    steps: [
      { fill: [0, 4, 1] }, { refresh: {} },
      { define: { pipeline: [{ $group: { _id: '$_id', seat: { $max: '$n' } } }], settings: "indexes = ['{ key: { seat: 1 }, unique: true }']" } },
      { refresh: { mode: 'rescan' } }, { indexes: ['_id_', 'seat_1'] },
    ],
  },

  two_hours_that_are_repeated: {
    strategies: ['bucket'],
    pipeline: [{ $group: { _id: { $dateToString: { date: '$at', format: '%Y%m%d%H', timezone: 'Antarctica/Troll' } }, n: { $sum: 1 } } }],
    documents: [{ _id: 1, at: ISODate('2025-10-26T01:30Z') }, { _id: 2, at: ISODate('2025-10-26T00:30Z') }],
    steps: [
      { refresh: {} },
      { insert: [{ _id: 3, at: ISODate('2025-10-25T23:30Z') }, { _id: 4, at: ISODate('2025-10-26T02:30Z') }] },
      { refresh: { mode: 'incremental', rows_written: 2 } },
      { define: { pipeline: [{ $group: { n: { $sum: 1 }, _id: {
        y: { $year: { date: '$at', timezone: 'Antarctica/Troll' } }, m: { $month: { date: '$at', timezone: 'Antarctica/Troll' } },
        d: { $dayOfMonth: { date: '$at', timezone: 'Antarctica/Troll' } }, h: { $hour: { date: '$at', timezone: 'Antarctica/Troll' } },
      } } }] } },
      { refresh: {} }, { update: [{}, { $set: { seen: true } }] }, { insert: [{ _id: 5, at: ISODate('2025-10-25T23:31Z') }] },
      { refresh: { mode: 'incremental' } },
    ],
  },

  a_clustered_source_is_read_by_id: {
    strategies: ['bucket', 'delta'],
    create: { clusteredIndex: { key: { _id: 1 }, unique: true }, changeStreamPreAndPostImages: { enabled: true } },
    pipeline: [{ $group: { _id: '$k', sum: { $sum: '$n' } } }],
    steps: [
      { command: { createIndexes: 'src', indexes: [{ key: { k: 1 }, name: 'k' }] } },
      { fill: [0, 1000, 500] }, { refresh: {} },
      { update: [{ _id: 500 }, { $inc: { n: 1 } }] }, { reads_at_most: 20 },
      { update: [{ _id: { $in: [5, 900] } }, { $inc: { n: 1 } }] }, { reads_at_most: 30 },
    ],
  },
}
