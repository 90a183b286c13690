mqrig: 1
monitors:
  answered: {when: {sent: t/+n}, then: {received: "re/${n}", if: msg == trigger}, within: 1s}
  asked: {when: {sent: re/+n}, preceded_by: {sent: "t/${n}"}, within: 1m, one_to_one: true}
  heard: {silence: {sent: t/+n}, at_most: 1h}
  calm: {count: {sent: "#"}, at_most: 3, per: 1s}
  recent: {always: {sent: t/+}, holds: "default(msg.at, 0) <= unix_ms() and iso_time() != ''"}
