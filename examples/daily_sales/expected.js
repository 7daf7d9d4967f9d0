// sales_by_day after the changes, apart from _id and changed_at.
[
  { revenue: Decimal128('27.90'), orders: 2, day: '2024-03-01', region: 'north' },
  { revenue: Decimal128('5.10'), orders: 1, day: '2024-03-02', region: 'north' },
]
