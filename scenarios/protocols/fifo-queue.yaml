# Jobs leave a queue in the order they entered it, however long it grows. No regular pattern says so.
mqrig: 1
name: the printer takes jobs in turn
duration: 1m

params:
  careless: false                     # take the newest job first

devices:
  desk:
    rules:
      - every: 1s
        if: tick <= 20
        send: {topic: printer/submit, payload: {job: "${tick}"}}

  printer:
    vars:
      jobs: []
    rules:
      - received: printer/submit
        set:
          jobs: ${[msg.job] + jobs if careless else jobs + [msg.job]}
      - every: 2500ms
        if: len(jobs) > 0
        send: {topic: printer/done, payload: {job: "${jobs[0]}"}}
        set:
          jobs: ${slice(jobs, 1)}

monitors:
  jobs are done in the order they came:
    events: &events
      submit(job): {sent: printer/submit, with: {job: msg.job}}
      done(job): {sent: printer/done, with: {job: msg.job}}
    trace: Queue([])
    where:
      Queue(jobs): >
        {let job; submit(job) Queue(jobs + [job])}
        \/ if (len(jobs) > 0) done(jobs[0]) Queue(slice(jobs, 1))
    must_finish: true

  # The same with no list: of the `done` events that are not for an earlier job, the first is for this one.
  the next job done is the oldest:
    events: *events
    trace: Queue
    where:
      Queue: >
        {let job; submit(job) ((done | Queue) /\ (done >> done(job) all))}?
    must_finish: true
