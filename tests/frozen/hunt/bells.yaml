mqrig: 1
duration: 2s
params: {house: a}
members: {called: house, count: 2, topics: "${house}/#", params: {house: "h${i}"}}
devices:
  button: {rules: [{after: 1s, send: {topic: "${house}/ring"}}]}
  bell: {rules: [{received: "${house}/ring"}]}
faults: [drop to bell-1]
monitors:
  the bell hears: {when: {sent: +where/ring}, then: {received: "${where}/ring"}, within: 1s}
