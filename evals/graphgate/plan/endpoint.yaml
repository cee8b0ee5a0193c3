# What `graphgate run --base-url URL` asks when it is given no suite.
model: default  # whichever the server lists first
preset: none
probes: all
