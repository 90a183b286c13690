# A camera says when it comes, and its will says when it has gone, each on a topic of its own. If the will is slower
# than the reconnect, the panel shows a working camera as offline for good. `--set fixed=true` numbers the sessions.
mqrig: 1
name: the panel knows whether the camera is there

params:
  fixed: false

devices:
  camera:
    vars:
      session: 0
    connection:
      reconnect_after: 250ms
      will:
        topic: camera/gone
        qos: 1
        payload: {session: "${session + 1}"}
    rules:
      - connection: up
        set:
          session: ${session + 1}
        send:
          topic: camera/here
          qos: 1
          payload: {session: "${session}"}

  panel:
    connection: {persistent: true}
    states: [offline, online]
    vars:
      begun: 0
      ended: 0
    show: [state]
    rules:
      - received: camera/here
        if: not fixed or msg.session > ended
        set:
          begun: ${max(begun, msg.session)}
        goto: online
      - received: camera/gone
        if: not fixed or msg.session >= begun
        set:
          ended: ${max(ended, msg.session)}
        goto: offline

acceptance:
  a camera that is there shows as online:
    - wait: 1m
    - expect: panel.state == online
      within: 2m
