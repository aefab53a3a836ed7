public: "f34a8ec7421cf72470bb41f272a50e70a57c8d30af9037f9a445b37abf0db054"
role: "user"
roots: ["/tmp"]
policy: "workspace"
