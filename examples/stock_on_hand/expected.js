// on_hand after the changes.
[
  { _id: { location: 'depot', sku: 'bolt' }, quantity: 70 },
  { _id: { location: 'shop', sku: 'bolt' }, quantity: 30 },
]
