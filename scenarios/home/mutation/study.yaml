mqrig: 1
also: ../more
