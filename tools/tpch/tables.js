// TPC-H's 22 queries, over one collection for each table. harness/tpch.h describes the data.
// Where a comment says "widened", TPC-H's own parameter would select nothing from so little data.
{
  // Pricing summary.
  q01: {
    source: 'lineitem',
    pipeline: [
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

  // Minimum cost supplier: a MongoDB view, joined inside a join. The size is widened.
  q02: {
    source: 'part',
    pipeline: [
      { $match: { size: { $lte: 15 }, type: /BRASS$/ } },
      { $lookup: { from: 'partsupp', let: { part: '$_id' }, as: 'offers', pipeline: [
        { $match: { $expr: { $eq: ['$partkey', '$$part'] } } },
        { $lookup: { from: 'located_suppliers', localField: 'suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
        { $match: { 'supplier.region': 'EUROPE' } },
      ] } },
      { $set: { least: { $min: '$offers.supplycost' } } },
      { $unwind: '$offers' },
      { $match: { $expr: { $eq: ['$offers.supplycost', '$least'] } } },
      { $project: {
        _id: '$offers._id', partkey: '$_id', mfgr: 1, acctbal: '$offers.supplier.acctbal', name: '$offers.supplier.name',
        nation: '$offers.supplier.nation', address: '$offers.supplier.address', phone: '$offers.supplier.phone',
        comment: '$offers.supplier.comment',
      } },
      { $sort: { acctbal: -1, nation: 1, name: 1, partkey: 1, _id: 1 } },
      { $limit: 100 },
    ],
  },

  // Shipping priority.
  q03: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $lt: ISODate('1995-03-15') } } },
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer' } },
      { $match: { 'customer.mktsegment': 'BUILDING' } },
      { $lookup: { from: 'lineitem', localField: '_id', foreignField: 'orderkey', as: 'line' } }, { $unwind: '$line' },
      { $match: { 'line.shipdate': { $gt: ISODate('1995-03-15') } } },
      { $group: {
        _id: { orderkey: '$_id', orderdate: '$orderdate', shippriority: '$shippriority' },
        revenue: { $sum: { $multiply: ['$line.extendedprice', { $subtract: [100, '$line.discount'] }] } },
      } },
      { $sort: { revenue: -1, '_id.orderdate': 1, '_id.orderkey': 1 } },
      { $limit: 10 },
    ],
  },

  // Order priority checking: a test that a row exists.
  q04: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $gte: ISODate('1993-07-01'), $lt: ISODate('1993-10-01') } } },
      { $lookup: { from: 'lineitem', let: { order: '$_id' }, as: 'late', pipeline: [
        { $match: { $expr: { $and: [{ $eq: ['$orderkey', '$$order'] }, { $lt: ['$commitdate', '$receiptdate'] }] } } },
        { $limit: 1 },
      ] } },
      { $match: { late: { $ne: [] } } },
      { $group: { _id: '$orderpriority', order_count: { $sum: 1 } } },
      { $sort: { _id: 1 } },
    ],
  },

  // Local supplier volume: a chain of five joins.
  q05: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') } } },
      { $lookup: { from: 'customer', localField: 'custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $lookup: { from: 'lineitem', localField: '_id', foreignField: 'orderkey', as: 'line' } }, { $unwind: '$line' },
      { $lookup: { from: 'supplier', localField: 'line.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $match: { $expr: { $eq: ['$customer.nationkey', '$supplier.nationkey'] } } },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'nation' } }, { $unwind: '$nation' },
      { $lookup: { from: 'region', localField: 'nation.regionkey', foreignField: '_id', as: 'region' } },
      { $match: { 'region.name': 'ASIA' } },
      { $group: { _id: '$nation.name', revenue: { $sum: { $multiply: ['$line.extendedprice', { $subtract: [100, '$line.discount'] }] } } } },
      { $sort: { revenue: -1 } },
    ],
  },

  // Forecasting revenue change.
  q06: {
    source: 'lineitem',
    pipeline: [
      { $match: {
        shipdate: { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') }, discount: { $gte: 5, $lte: 7 }, quantity: { $lt: 24 },
      } },
      { $group: { _id: null, revenue: { $sum: { $multiply: ['$extendedprice', '$discount'] } } } },
    ],
  },

  // Volume shipping: `nation` is joined twice.
  q07: {
    source: 'lineitem',
    pipeline: [
      { $match: { shipdate: { $gte: ISODate('1995-01-01'), $lte: ISODate('1996-12-31') } } },
      { $lookup: { from: 'supplier', localField: 'suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'origin' } }, { $unwind: '$origin' },
      { $match: { 'origin.name': { $in: ['FRANCE', 'GERMANY'] } } },
      { $lookup: { from: 'orders', localField: 'orderkey', foreignField: '_id', as: 'order' } }, { $unwind: '$order' },
      { $lookup: { from: 'customer', localField: 'order.custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $lookup: { from: 'nation', localField: 'customer.nationkey', foreignField: '_id', as: 'destination' } }, { $unwind: '$destination' },
      { $match: { $or: [{ 'origin.name': 'FRANCE', 'destination.name': 'GERMANY' }, { 'origin.name': 'GERMANY', 'destination.name': 'FRANCE' }] } },
      { $group: {
        _id: { supp_nation: '$origin.name', cust_nation: '$destination.name', year: { $year: '$shipdate' } },
        revenue: { $sum: { $multiply: ['$extendedprice', { $subtract: [100, '$discount'] }] } },
      } },
      { $sort: { _id: 1 } },
    ],
  },

  // National market share: a chain of seven joins. The type is widened.
  q08: {
    source: 'part',
    pipeline: [
      { $match: { type: /^ECONOMY ANODIZED/ } },
      { $lookup: { from: 'lineitem', localField: '_id', foreignField: 'partkey', as: 'line' } }, { $unwind: '$line' },
      { $lookup: { from: 'orders', localField: 'line.orderkey', foreignField: '_id', as: 'order' } }, { $unwind: '$order' },
      { $match: { 'order.orderdate': { $gte: ISODate('1995-01-01'), $lte: ISODate('1996-12-31') } } },
      { $lookup: { from: 'customer', localField: 'order.custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $lookup: { from: 'nation', localField: 'customer.nationkey', foreignField: '_id', as: 'market' } }, { $unwind: '$market' },
      { $lookup: { from: 'region', localField: 'market.regionkey', foreignField: '_id', as: 'region' } },
      { $match: { 'region.name': 'AMERICA' } },
      { $lookup: { from: 'supplier', localField: 'line.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'origin' } }, { $unwind: '$origin' },
      { $set: { volume: { $multiply: ['$line.extendedprice', { $subtract: [100, '$line.discount'] }] } } },
      { $group: {
        _id: { $year: '$order.orderdate' },
        brazil: { $sum: { $cond: [{ $eq: ['$origin.name', 'BRAZIL'] }, '$volume', 0] } }, total: { $sum: '$volume' },
      } },
      { $project: { mkt_share: { $divide: ['$brazil', '$total'] } } },
      { $sort: { _id: 1 } },
    ],
  },

  // Product type profit: a join on two fields, and a MongoDB view.
  q09: {
    source: 'part',
    pipeline: [
      { $match: { name: /green/ } },
      { $lookup: { from: 'lineitem', localField: '_id', foreignField: 'partkey', as: 'line' } }, { $unwind: '$line' },
      { $lookup: { from: 'partsupp', let: { part: '$_id', supplier: '$line.suppkey' }, as: 'offer', pipeline: [
        { $match: { $expr: { $and: [{ $eq: ['$partkey', '$$part'] }, { $eq: ['$suppkey', '$$supplier'] }] } } },
      ] } },
      { $unwind: '$offer' },
      { $lookup: { from: 'located_suppliers', localField: 'line.suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'orders', localField: 'line.orderkey', foreignField: '_id', as: 'order' } }, { $unwind: '$order' },
      { $group: {
        _id: { nation: '$supplier.nation', year: { $year: '$order.orderdate' } },
        profit: { $sum: { $subtract: [
          { $multiply: ['$line.extendedprice', { $subtract: [100, '$line.discount'] }] },
          { $multiply: ['$offer.supplycost', '$line.quantity', 100] },
        ] } },
      } },
      { $sort: { '_id.nation': 1, '_id.year': -1 } },
    ],
  },

  // Returned items: joins before and after a $group.
  q10: {
    source: 'orders',
    pipeline: [
      { $match: { orderdate: { $gte: ISODate('1993-10-01'), $lt: ISODate('1994-01-01') } } },
      { $lookup: { from: 'lineitem', localField: '_id', foreignField: 'orderkey', pipeline: [{ $match: { returnflag: 'R' } }], as: 'line' } },
      { $unwind: '$line' },
      { $group: { _id: '$custkey', revenue: { $sum: { $multiply: ['$line.extendedprice', { $subtract: [100, '$line.discount'] }] } } } },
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

  // Important stock: a comparison with a total, through $facet. The share is a 500th.
  q11: {
    source: 'partsupp',
    pipeline: [
      { $lookup: { from: 'supplier', localField: 'suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'nation' } },
      { $match: { 'nation.name': 'GERMANY' } },
      { $set: { value: { $multiply: ['$supplycost', '$availqty'] } } },
      { $facet: {
        total: [{ $group: { _id: null, value: { $sum: '$value' } } }],
        parts: [{ $group: { _id: '$partkey', value: { $sum: '$value' } } }],
      } },
      { $unwind: '$total' },
      { $unwind: '$parts' },
      { $match: { $expr: { $gt: [{ $multiply: ['$parts.value', 500] }, '$total.value'] } } },
      { $replaceWith: '$parts' },
      { $sort: { value: -1 } },
    ],
  },

  // Shipping modes and order priority.
  q12: {
    source: 'lineitem',
    pipeline: [
      { $match: {
        shipmode: { $in: ['MAIL', 'SHIP'] }, receiptdate: { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') },
        $expr: { $and: [{ $lt: ['$commitdate', '$receiptdate'] }, { $lt: ['$shipdate', '$commitdate'] }] },
      } },
      { $lookup: { from: 'orders', localField: 'orderkey', foreignField: '_id', as: 'order' } }, { $unwind: '$order' },
      { $set: { high: { $in: ['$order.orderpriority', ['1-URGENT', '2-HIGH']] } } },
      { $group: { _id: '$shipmode', high_line_count: { $sum: { $cond: ['$high', 1, 0] } }, low_line_count: { $sum: { $cond: ['$high', 0, 1] } } } },
      { $sort: { _id: 1 } },
    ],
  },

  // Customer distribution: an outer join.
  q13: {
    source: 'customer',
    pipeline: [
      { $lookup: { from: 'orders', let: { customer: '$_id' }, as: 'orders', pipeline: [
        { $match: { $expr: { $eq: ['$custkey', '$$customer'] }, comment: { $not: /special.*requests/ } } },
        { $project: { _id: 1 } },
      ] } },
      { $group: { _id: { $size: '$orders' }, custdist: { $sum: 1 } } },
      { $sort: { custdist: -1, _id: -1 } },
    ],
  },

  // Promotion effect.
  q14: {
    source: 'lineitem',
    pipeline: [
      { $match: { shipdate: { $gte: ISODate('1995-09-01'), $lt: ISODate('1995-10-01') } } },
      { $lookup: { from: 'part', localField: 'partkey', foreignField: '_id', as: 'part' } }, { $unwind: '$part' },
      { $set: { volume: { $multiply: ['$extendedprice', { $subtract: [100, '$discount'] }] } } },
      { $group: {
        _id: null,
        promo: { $sum: { $cond: [{ $regexMatch: { input: '$part.type', regex: /^PROMO/ } }, '$volume', 0] } }, total: { $sum: '$volume' },
      } },
      { $project: { _id: 0, promo_revenue: { $divide: [{ $multiply: [100, '$promo'] }, '$total'] } } },
    ],
  },

  // Top supplier: a MongoDB view with a $group, joined by key and again for its maximum.
  q15: {
    source: 'supplier',
    pipeline: [
      { $lookup: { from: 'revenue', localField: '_id', foreignField: '_id', as: 'revenue' } }, { $unwind: '$revenue' },
      { $lookup: { from: 'revenue', pipeline: [{ $group: { _id: null, total: { $max: '$total' } } }], as: 'best' } }, { $unwind: '$best' },
      { $match: { $expr: { $eq: ['$revenue.total', '$best.total'] } } },
      { $project: { name: 1, address: 1, phone: 1, total_revenue: '$revenue.total' } },
      { $sort: { _id: 1 } },
    ],
  },

  // Parts and suppliers: NOT IN, and a count of distinct values.
  q16: {
    source: 'partsupp',
    pipeline: [
      { $lookup: { from: 'part', localField: 'partkey', foreignField: '_id', as: 'part' } }, { $unwind: '$part' },
      { $match: {
        'part.brand': { $ne: 'Brand#45' }, 'part.type': { $not: /^MEDIUM POLISHED/ }, 'part.size': { $in: [49, 14, 23, 45, 19, 3, 36, 9] },
      } },
      { $lookup: {
        from: 'supplier', localField: 'suppkey', foreignField: '_id', pipeline: [{ $match: { comment: /Customer.*Complaints/ } }], as: 'complaints',
      } },
      { $match: { complaints: { $size: 0 } } },
      { $group: { _id: { brand: '$part.brand', type: '$part.type', size: '$part.size' }, suppliers: { $addToSet: '$suppkey' } } },
      { $project: { supplier_cnt: { $size: '$suppliers' } } },
      { $sort: { supplier_cnt: -1, _id: 1 } },
    ],
  },

  // Small-quantity orders: a comparison with each part's average. The container is widened.
  q17: {
    source: 'lineitem',
    pipeline: [
      { $lookup: { from: 'part', localField: 'partkey', foreignField: '_id', as: 'part' } },
      { $match: { 'part.brand': 'Brand#23', 'part.container': /^MED/ } },
      { $lookup: { from: 'lineitem', let: { part: '$partkey' }, as: 'usual', pipeline: [
        { $match: { $expr: { $eq: ['$partkey', '$$part'] } } },
        { $group: { _id: null, quantity: { $avg: '$quantity' } } },
      ] } },
      { $match: { $expr: { $lt: [{ $multiply: ['$quantity', 5] }, { $first: '$usual.quantity' }] } } },
      { $group: { _id: null, total: { $sum: '$extendedprice' } } },
      { $project: { _id: 0, avg_yearly: { $divide: ['$total', 7] } } },
    ],
  },

  // Large volume customers. The quantity is widened.
  q18: {
    source: 'lineitem',
    pipeline: [
      { $group: { _id: '$orderkey', quantity: { $sum: '$quantity' } } },
      { $match: { quantity: { $gt: 250 } } },
      { $lookup: { from: 'orders', localField: '_id', foreignField: '_id', as: 'order' } }, { $unwind: '$order' },
      { $lookup: { from: 'customer', localField: 'order.custkey', foreignField: '_id', as: 'customer' } }, { $unwind: '$customer' },
      { $project: { name: '$customer.name', custkey: '$customer._id', orderdate: '$order.orderdate', totalprice: '$order.totalprice', quantity: 1 } },
      { $sort: { totalprice: -1, orderdate: 1, _id: 1 } },
      { $limit: 100 },
    ],
  },

  // Discounted revenue: a condition on both sides of a join. Brands are widened to makers, and so are the sizes.
  q19: {
    source: 'lineitem',
    pipeline: [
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

  // Potential part promotion: two joins inside a test that a row exists.
  q20: {
    source: 'supplier',
    pipeline: [
      { $lookup: { from: 'partsupp', let: { supplier: '$_id' }, as: 'excess', pipeline: [
        { $match: { $expr: { $eq: ['$suppkey', '$$supplier'] } } },
        { $lookup: { from: 'part', localField: 'partkey', foreignField: '_id', as: 'part' } },
        { $match: { 'part.name': /^forest/ } },
        { $lookup: { from: 'lineitem', let: { part: '$partkey' }, as: 'shipped', pipeline: [
          { $match: {
            $expr: { $and: [{ $eq: ['$partkey', '$$part'] }, { $eq: ['$suppkey', '$$supplier'] }] },
            shipdate: { $gte: ISODate('1994-01-01'), $lt: ISODate('1995-01-01') },
          } },
          { $group: { _id: null, quantity: { $sum: '$quantity' } } },
        ] } },
        { $unwind: '$shipped' },
        { $match: { $expr: { $gt: [{ $multiply: ['$availqty', 2] }, '$shipped.quantity'] } } },
      ] } },
      { $match: { 'excess.0': { $exists: true } } },
      { $lookup: { from: 'nation', localField: 'nationkey', foreignField: '_id', as: 'nation' } },
      { $match: { 'nation.name': 'CANADA' } },
      { $project: { name: 1, address: 1 } },
      { $sort: { name: 1 } },
    ],
  },

  // Suppliers who kept orders waiting: EXISTS and NOT EXISTS, both over the source.
  q21: {
    source: 'lineitem',
    pipeline: [
      { $match: { $expr: { $gt: ['$receiptdate', '$commitdate'] } } },
      { $lookup: { from: 'supplier', localField: 'suppkey', foreignField: '_id', as: 'supplier' } }, { $unwind: '$supplier' },
      { $lookup: { from: 'nation', localField: 'supplier.nationkey', foreignField: '_id', as: 'nation' } },
      { $match: { 'nation.name': 'SAUDI ARABIA' } },
      { $lookup: { from: 'orders', localField: 'orderkey', foreignField: '_id', as: 'order' } },
      { $match: { 'order.orderstatus': 'F' } },
      { $lookup: { from: 'lineitem', let: { order: '$orderkey', supplier: '$suppkey' }, as: 'others', pipeline: [
        { $match: { $expr: { $and: [{ $eq: ['$orderkey', '$$order'] }, { $ne: ['$suppkey', '$$supplier'] }] } } },
        { $limit: 1 },
      ] } },
      { $lookup: { from: 'lineitem', let: { order: '$orderkey', supplier: '$suppkey' }, as: 'others_late', pipeline: [
        { $match: { $expr: { $and: [
          { $eq: ['$orderkey', '$$order'] }, { $ne: ['$suppkey', '$$supplier'] }, { $gt: ['$receiptdate', '$commitdate'] },
        ] } } },
        { $limit: 1 },
      ] } },
      { $match: { others: { $ne: [] }, others_late: [] } },
      { $group: { _id: '$supplier.name', numwait: { $sum: 1 } } },
      { $sort: { numwait: -1, _id: 1 } },
      { $limit: 100 },
    ],
  },

  // Global sales opportunity: a comparison with the average of the source, and NOT EXISTS.
  q22: {
    source: 'customer',
    pipeline: [
      { $set: { code: { $substrCP: ['$phone', 0, 2] } } },
      { $match: { code: { $in: ['13', '31', '23', '29', '30', '18', '17'] } } },
      { $lookup: { from: 'customer', as: 'usual', pipeline: [
        { $match: { acctbal: { $gt: 0 }, phone: /^(13|31|23|29|30|18|17)/ } },
        { $group: { _id: null, acctbal: { $avg: '$acctbal' } } },
      ] } },
      { $match: { $expr: { $gt: ['$acctbal', { $first: '$usual.acctbal' }] } } },
      { $lookup: { from: 'orders', localField: '_id', foreignField: 'custkey', as: 'orders' } },
      { $match: { orders: { $size: 0 } } },
      { $group: { _id: '$code', numcust: { $sum: 1 }, totacctbal: { $sum: '$acctbal' } } },
      { $sort: { _id: 1 } },
    ],
  },
}
