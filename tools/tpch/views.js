// MongoDB's own views, which some of the queries read. `both` is for both layouts.
{
  both: {
    located_suppliers: {
      source: 'supplier',
      pipeline: [
        { $lookup: { from: 'nation', localField: 'nationkey', foreignField: '_id', as: 'nation' } }, { $unwind: '$nation' },
        { $lookup: { from: 'region', localField: 'nation.regionkey', foreignField: '_id', as: 'region' } }, { $unwind: '$region' },
        { $set: { nation: '$nation.name', region: '$region.name' } },
      ],
    },
  },
  tables: {
    revenue: {
      source: 'lineitem',
      pipeline: [
        { $match: { shipdate: { $gte: ISODate('1996-01-01'), $lt: ISODate('1996-04-01') } } },
        { $group: { _id: '$suppkey', total: { $sum: { $multiply: ['$extendedprice', { $subtract: [100, '$discount'] }] } } } },
      ],
    },
  },
  embedded: {
    revenue: {
      source: 'orders',
      pipeline: [
        { $unwind: '$lines' },
        { $match: { 'lines.shipdate': { $gte: ISODate('1996-01-01'), $lt: ISODate('1996-04-01') } } },
        { $group: { _id: '$lines.suppkey', total: { $sum: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } } } },
      ],
    },
  },
}
