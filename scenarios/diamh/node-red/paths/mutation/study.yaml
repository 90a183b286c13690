mqrig: 1
marks:
  cloud-94d06eb0: "`discard` is only ever compared with `> 0`, so -1 is as good as 0"
