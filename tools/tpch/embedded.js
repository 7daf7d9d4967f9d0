// The queries of tables.js, for orders that hold their line items in `lines`. Each gives the same rows as it does there.
// Queries 2, 11, 13, 16 and 22 read no line item, so they are taken from that file as they are.
{
  q01: {
    source: 'orders',
    pipeline: [
      { $unwind: '$lines' },
      { $replaceWith: '$lines' },
      { $match: { shipdate: { $lte: ISODate('1998-09-02') } } },
      { $set: { discounted: { $multiply: ['$extendedprice', { $subtract: [100, '$discount'] }] } } },
      { $group: {
        _id: { returnflag: '$returnflag', linestatus: '$linestatus' },
        sum_qty: { $sum: '$quantity' }, sum_base_price: { $sum: '$extendedprice' }, sum_disc_price: { $sum: '$discounted' },
        sum_charge: { $sum: { $multiply: ['$discounted', { $add: [100, '$tax'] }] } },
        avg_qty: { $avg: '$quantity' }, avg_price: { $avg: '$extendedprice' }, avg_disc: { $avg: '$discount' },
        count_order: { $sum: 1 },
      } },
      { $sort: { '_id.returnflag': 1, '_id.linestatus': 1 } },
    ],
  },

  q03: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $lt: ISODate('1995-03-15') } } },
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer' } },
      { $match: { 'customer.mktsegment': 'BUILDING' } },
      { $unwind: '$lines' },
      { $match: { 'lines.shipdate': { $gt: ISODate('1995-03-15') } } },
      { $group: {
        _id: { orderkey: '$_id', orderdate: '$orderdate', shippriority: '$shippriority' },
        revenue: { $sum: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } },
      } },
      { $sort: { revenue: -1, '_id.orderdate': 1, '_id.orderkey': 1 } },
      { $limit: 10 },
    ],
  },

  q04: {
    source: 'orders',
    pipeline: [
      { $match: {
        orderdate: { $gte: ISODate('1993-07-01'), $lt: ISODate('1993-10-01') },
        $expr: { $anyElementTrue: { $map: { input: '$lines', in: { $lt: ['$$this.commitdate', '$$this.receiptdate'] } } } },
      } },
      { $group: { _id: '$orderpriority', order_count: { $sum: 1 } } },
      { $sort: { _id: 1 } },
    ],
  },

  // Joins inside joins, three deep.
  q05: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') } } },
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer', pipeline: [
        { $lookup: { from: 'nation', localField: 'nationkey', foreignField: '_id', as: 'nation', pipeline: [
          { $lookup: { from: 'region', localField: 'regionkey', foreignField: '_id', as: 'region' } },
          { $match: { 'region.name': 'ASIA' } },
        ] } },
        { $unwind: '$nation' },
      ] } },
      { $unwind: '$customer' },
      { $unwind: '$lines' },
      { $lookup: { from: 'supplier', let: { supplier: '$lines.suppkey', nation: '$customer.nationkey' }, as: 'local', pipeline: [
        { $match: { $expr: { $and: [{ $eq: ['$_id', '$$supplier'] }, { $eq: ['$nationkey', '$$nation'] }] } } },
      ] } },
      { $unwind: '$local' },
      { $group: {
        _id: '$customer.nation.name', revenue: { $sum: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } },
      } },
      { $sort: { revenue: -1 } },
    ],
  },

  q06: {
    source: 'orders',
    pipeline: [
      { $unwind: '$lines' },
      { $match: {
        'lines.shipdate': { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') },
        'lines.discount': { $gte: 5, $lte: 7 }, 'lines.quantity': { $lt: 24 },
      } },
      { $group: { _id: null, revenue: { $sum: { $multiply: ['$lines.extendedprice', '$lines.discount'] } } } },
    ],
  },

  q07: {
    source: 'orders',
    pipeline: [
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $lookup: { from: 'nation', localField: 'customer.nationkey', foreignField: '_id', as: 'destination' } }, { $unwind: '$destination' },
      { $match: { 'destination.name': { $in: ['FRANCE', 'GERMANY'] } } },
      { $unwind: '$lines' },
      { $match: { 'lines.shipdate': { $gte: ISODate('1995-01-01'), $lte: ISODate('1996-12-31') } } },
      { $lookup: { from: 'located_suppliers', localField: 'lines.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $match: { $or: [
        { 'supplier.nation': 'FRANCE', 'destination.name': 'GERMANY' }, { 'supplier.nation': 'GERMANY', 'destination.name': 'FRANCE' },
      ] } },
      { $group: {
        _id: { supp_nation: '$supplier.nation', cust_nation: '$destination.name', year: { $year: '$lines.shipdate' } },
        revenue: { $sum: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } },
      } },
      { $sort: { _id: 1 } },
    ],
  },

  q08: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $gte: ISODate('1995-01-01'), $lte: ISODate('1996-12-31') } } },
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $lookup: { from: 'nation', localField: 'customer.nationkey', foreignField: '_id', as: 'market' } }, { $unwind: '$market' },
      { $lookup: { from: 'region', localField: 'market.regionkey', foreignField: '_id', as: 'region' } },
      { $match: { 'region.name': 'AMERICA' } },
      { $unwind: '$lines' },
      { $lookup: { from: 'part', localField: 'lines.partkey', foreignField: '_id', as: 'part' } },
      { $match: { 'part.type': /^ECONOMY ANODIZED/ } },
      { $lookup: { from: 'supplier', localField: 'lines.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'origin' } }, { $unwind: '$origin' },
      { $set: { volume: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } } },
      { $group: {
        _id: { $year: '$orderdate' },
        brazil: { $sum: { $cond: [{ $eq: ['$origin.name', 'BRAZIL'] }, '$volume', 0] } }, total: { $sum: '$volume' },
      } },
      { $project: { mkt_share: { $divide: ['$brazil', '$total'] } } },
      { $sort: { _id: 1 } },
    ],
  },

  q09: {
    source: 'orders',
    pipeline: [
      { $unwind: '$lines' },
      { $lookup: { from: 'part', localField: 'lines.partkey', foreignField: '_id', as: 'part' } },
      { $match: { 'part.name': /green/ } },
      { $lookup: { from: 'partsupp', let: { part: '$lines.partkey', supplier: '$lines.suppkey' }, as: 'offer', pipeline: [
        { $match: { $expr: { $and: [{ $eq: ['$partkey', '$$part'] }, { $eq: ['$suppkey', '$$supplier'] }] } } },
      ] } },
      { $unwind: '$offer' },
      { $lookup: { from: 'supplier', localField: 'lines.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'nation' } }, { $unwind: '$nation' },
      { $group: {
        _id: { nation: '$nation.name', year: { $year: '$orderdate' } },
        profit: { $sum: { $subtract: [
          { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] },
          { $multiply: ['$offer.supplycost', '$lines.quantity', 100] },
        ] } },
      } },
      { $sort: { '_id.nation': 1, '_id.year': -1 } },
    ],
  },

  q10: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $gte: ISODate('1993-10-01'), $lt: ISODate('1994-01-01') } } },
      { $unwind: '$lines' },
      { $match: { 'lines.returnflag': 'R' } },
      { $group: { _id: '$custkey', revenue: { $sum: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } } } },
      { $lookup: { from: 'customer', localField: '_id', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $lookup: { from: 'nation', localField: 'customer.nationkey', foreignField: '_id', as: 'nation' } }, { $unwind: '$nation' },
      { $project: {
        revenue: 1, name: '$customer.name', acctbal: '$customer.acctbal', nation: '$nation.name', address: '$customer.address',
        phone: '$customer.phone', comment: '$customer.comment',
      } },
      { $sort: { revenue: -1, _id: 1 } },
      { $limit: 20 },
    ],
  },

  q12: {
    source: 'orders',
    pipeline: [
      { $unwind: '$lines' },
      { $match: {
        'lines.shipmode': { $in: ['MAIL', 'SHIP'] }, 'lines.receiptdate': { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') },
        $expr: { $and: [{ $lt: ['$lines.commitdate', '$lines.receiptdate'] }, { $lt: ['$lines.shipdate', '$lines.commitdate'] }] },
      } },
      { $set: { high: { $in: ['$orderpriority', ['1-URGENT', '2-HIGH']] } } },
      { $group: {
        _id: '$lines.shipmode', high_line_count: { $sum: { $cond: ['$high', 1, 0] } }, low_line_count: { $sum: { $cond: ['$high', 0, 1] } },
      } },
      { $sort: { _id: 1 } },
    ],
  },

  // The part and the whole are two facets.
  q14: {
    source: 'orders',
    pipeline: [
      { $unwind: '$lines' },
      { $match: { 'lines.shipdate': { $gte: ISODate('1995-09-01'), $lt: ISODate('1995-10-01') } } },
      { $lookup: { from: 'part', localField: 'lines.partkey', foreignField: '_id', as: 'part' } }, { $unwind: '$part' },
      { $set: { volume: { $multiply: ['$lines.extendedprice', { $subtract: [100, '$lines.discount'] }] } } },
      { $facet: {
        promo: [{ $match: { 'part.type': /^PROMO/ } }, { $group: { _id: null, volume: { $sum: '$volume' } } }],
        total: [{ $group: { _id: null, volume: { $sum: '$volume' } } }],
      } },
      { $project: { promo_revenue: { $divide: [{ $multiply: [100, { $first: '$promo.volume' }] }, { $first: '$total.volume' }] } } },
    ],
  },

  // The MongoDB view is both the source and a joined side.
  q15: {
    source: 'revenue',
    pipeline: [
      { $lookup: { from: 'revenue', pipeline: [{ $group: { _id: null, total: { $max: '$total' } } }], as: 'best' } }, { $unwind: '$best' },
      { $match: { $expr: { $eq: ['$total', '$best.total'] } } },
      { $lookup: { from: 'supplier', localField: '_id', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $project: { name: '$supplier.name', address: '$supplier.address', phone: '$supplier.phone', total_revenue: '$total' } },
      { $sort: { _id: 1 } },
    ],
  },

  // A join into the array, since an index on `lines.partkey` does not serve $expr.
  q17: {
    source: 'part',
    pipeline: [
      { $match: { brand: 'Brand#23', container: /^MED/ } },
      { $lookup: { from: 'orders', localField: '_id', foreignField: 'lines.partkey', let: { part: '$_id' }, as: 'lines', pipeline: [
        { $unwind: '$lines' },
        { $replaceWith: '$lines' },
        { $match: { $expr: { $eq: ['$partkey', '$$part'] } } },
      ] } },
      { $set: { usual: { $avg: '$lines.quantity' } } },
      { $unwind: '$lines' },
      { $match: { $expr: { $lt: [{ $multiply: ['$lines.quantity', 5] }, '$usual'] } } },
      { $group: { _id: null, total: { $sum: '$lines.extendedprice' } } },
      { $project: { _id: 0, avg_yearly: { $divide: ['$total', 7] } } },
    ],
  },

  q18: {
    source: 'orders',
    pipeline: [
      { $set: { quantity: { $sum: '$lines.quantity' } } },
      { $match: { quantity: { $gt: 250 } } },
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $project: { name: '$customer.name', custkey: 1, orderdate: 1, totalprice: 1, quantity: 1 } },
      { $sort: { totalprice: -1, orderdate: 1, _id: 1 } },
      { $limit: 100 },
    ],
  },

  q19: {
    source: 'orders',
    pipeline: [
      { $unwind: '$lines' },
      { $replaceWith: '$lines' },
      { $match: { shipmode: { $in: ['AIR', 'REG AIR'] }, shipinstruct: 'DELIVER IN PERSON' } },
      { $lookup: { from: 'part', localField: 'partkey', foreignField: '_id', as: 'part' } }, { $unwind: '$part' },
      { $match: { $or: [
        { 'part.brand': /^Brand#1/, 'part.container': /^SM (CASE|BOX|PACK|PKG)/, 'part.size': { $lte: 15 }, quantity: { $gte: 1, $lte: 11 } },
        { 'part.brand': /^Brand#2/, 'part.container': /^MED (BAG|BOX|PACK|PKG)/, 'part.size': { $lte: 30 }, quantity: { $gte: 10, $lte: 20 } },
        { 'part.brand': /^Brand#3/, 'part.container': /^LG (CASE|BOX|PACK|PKG)/, 'part.size': { $lte: 45 }, quantity: { $gte: 20, $lte: 30 } },
      ] } },
      { $group: { _id: null, revenue: { $sum: { $multiply: ['$extendedprice', { $subtract: [100, '$discount'] }] } } } },
    ],
  },

  q20: {
    source: 'partsupp',
    pipeline: [
      { $lookup: { from: 'part', localField: 'partkey', foreignField: '_id', as: 'part' } },
      { $match: { 'part.name': /^forest/ } },
      { $lookup: {
        from: 'orders', localField: 'partkey', foreignField: 'lines.partkey', let: { part: '$partkey', supplier: '$suppkey' }, as: 'shipped',
        pipeline: [
          { $unwind: '$lines' },
          { $match: {
            $expr: { $and: [{ $eq: ['$lines.partkey', '$$part'] }, { $eq: ['$lines.suppkey', '$$supplier'] }] },
            'lines.shipdate': { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') },
          } },
          { $group: { _id: null, quantity: { $sum: '$lines.quantity' } } },
        ],
      } },
      { $unwind: '$shipped' },
      { $match: { $expr: { $gt: [{ $multiply: ['$availqty', 2] }, '$shipped.quantity'] } } },
      { $group: { _id: '$suppkey' } },
      { $lookup: { from: 'located_suppliers', localField: '_id', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $match: { 'supplier.nation': 'CANADA' } },
      { $project: { name: '$supplier.name', address: '$supplier.address' } },
      { $sort: { name: 1 } },
    ],
  },

  // Both tests look into the order's own array.
  q21: {
    source: 'orders',
    pipeline: [
      { $match: { orderstatus: 'F' } },
      { $project: {
        suppliers: { $setUnion: '$lines.suppkey' },
        late: { $filter: { input: '$lines', cond: { $gt: ['$$this.receiptdate', '$$this.commitdate'] } } },
      } },
      { $match: { $expr: { $and: [{ $gt: [{ $size: '$suppliers' }, 1] }, { $eq: [{ $size: { $setUnion: '$late.suppkey' } }, 1] }] } } },
      { $unwind: '$late' },
      { $lookup: { from: 'supplier', localField: 'late.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'nation' } },
      { $match: { 'nation.name': 'SAUDI ARABIA' } },
      { $group: { _id: '$supplier.name', numwait: { $sum: 1 } } },
      { $sort: { numwait: -1, _id: 1 } },
      { $limit: 100 },
    ],
  },
}
