defaults: [simgcl]
