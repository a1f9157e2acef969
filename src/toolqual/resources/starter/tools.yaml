# Replace these with your own. A list in OpenAI's or Anthropic's form, or a saved MCP tools/list reply, works as it is.
- name: get_order
  description: Look up the status of one order.
  parameters:
    type: object
    properties:
      order_id: {type: string, description: The order number}
    required: [order_id]
- name: cancel_order
  description: Cancel one order. Use it only when the customer asks to cancel.
  parameters:
    type: object
    properties:
      order_id: {type: string, description: The order number}
    required: [order_id]
