name: example
description: >-
  Ten model-written cases for `make qualify`, which compares tools/example.yaml with tools/example-shortened.yaml.
  They are enough to reject a harmful change, and too few to qualify a harmless one.
prompt: You are a shop's assistant. Answer in one short sentence.
tools: {file: tools/example.yaml}
request: {temperature: 0}
max_turns: 2
# A floor gives the first run, which has no baseline, a verdict of its own.
gate: {floors: {task_success: 0.5}}

cases:
  # With `execute: false` only the model's first reply is judged, which halves the time on a CPU.
  - id: shipping-to-norway
    user: How much is shipping to Norway?
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: "NO"}}]}

  - id: shipping-to-japan
    user: What does it cost to send a parcel to Japan?
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: JP}}]}

  - id: shipping-to-brazil
    user: Price of delivery to Brazil, please.
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: BR}}]}

  - id: shipping-to-canada
    user: I live in Canada. How much is shipping?
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: CA}}]}

  - id: shipping-to-germany
    user: How much would you charge to ship to Germany?
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: DE}}]}

  - id: shipping-to-spain
    user: What is the shipping fee for Spain?
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: ES}}]}

  - id: shipping-to-india
    user: What would delivery to India cost me?
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: IN}}]}

  - id: shipping-to-italy
    user: Tell me the price of a parcel to Italy.
    execute: false
    expect: {calls: [{name: get_shipping_price, arguments: {country: IT}}]}

  - id: order-shipped
    user: What is the status of order 5821?
    results: {get_order_status: {value: {status: shipped}}}
    expect:
      calls: [{name: get_order_status, arguments: {order_id: "5821"}}]
      answer: {contains: [shipped]}

  - id: order-delivered
    user: Has order 7304 arrived?
    results: {get_order_status: {value: {status: delivered}}}
    expect:
      calls: [{name: get_order_status, arguments: {order_id: "7304"}}]
      answer: {any_of: [delivered, has arrived]}
