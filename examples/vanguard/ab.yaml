# A redesigned sign-up flow, from raw web events. The assignments have no time, so all events count.
# The arms are too unequal for the default equal split: sample_ratio fails, and the verdict is invalid.
sources:
  assignments:
    path: ../../../shared/data/vanguard/clients.csv.gz
    columns: {user_id: client_id, variant: Variation}
    constants: {experiment: new_interface}
  events:
    path: ../../../shared/data/vanguard/web_events.csv.gz
    columns: {user_id: client_id, event: process_step, timestamp: date_time}
  users:
    path: ../../../shared/data/vanguard/demographics.csv.gz
    columns: {user_id: client_id}

metrics:
  completion: {type: conversion, event: confirm}
  five_steps: {type: funnel, steps: [start, step_1, step_2, step_3, confirm]}
  visits: {type: mean, event: [start, step_1, step_2, step_3, confirm], distinct: visit_id}
  confirms_per_start: {type: ratio, numerator: {event: confirm}, denominator: {event: start}}

experiments:
  new_interface:
    end: 2017-04-30
    segments: [gendr]
