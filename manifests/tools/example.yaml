- name: get_shipping_price
  description: Get the price of shipping a parcel to a country.
  parameters:
    type: object
    properties:
      country:
        type: string
        description: The destination as a two-letter ISO code, such as FR for France
    required: [country]
- name: get_order_status
  description: Get the status of an order.
  parameters:
    type: object
    properties:
      order_id:
        type: string
        description: The order's number
    required: [order_id]
