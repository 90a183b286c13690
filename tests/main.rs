//! The tests that use mqrig from outside, sorted as `src/` is. They are one binary, so that they link quickly.

mod rig;

mod data {
    mod archives;
    mod captures;
    mod corpus;
    mod glucose;
    mod nothing_lost;
    mod tables;
    mod whole_numbers;
}

mod mqtt {
    mod clients;
    mod conformance;
    mod connections;
    mod sessions;
    mod version_5;
}

mod network {
    mod faults;
    mod sockets;
    mod wire;
}

mod device {
    mod attachments;
    mod flows;
    mod payloads;
    mod replay;
    mod rules;
}

mod judge {
    mod acceptance;
    mod contracts;
    mod events;
    mod misspelt;
    mod monitors;
    mod trace_expressions;
    mod vacuity;
}

mod scenario {
    mod corpus;
    mod diamh;
    mod errors;
    mod members;
    mod patient;
    mod patterns;
}

mod live {
    mod back_ends;
    mod clock;
    mod examples;
    mod gateway;
    mod http;
    mod interop;
    mod own_broker;
    mod recording;
    mod runtimes;
    mod services;
}

mod model {
    mod commands;
    mod corpus;
    mod diamh;
    mod files;
    mod formats;
    mod refinement;
}

mod campaign {
    mod asyncapi;
    mod audit;
    mod check;
    mod code;
    mod control;
    mod drafts;
    mod hunt;
    mod kinds;
    mod mutation;
    mod real_hunts;
    mod solving;
}

mod report {
    mod formats;
}

mod cli {
    mod newcomer;
}

mod project {
    mod docs;
    mod frozen;
    mod growth;
    mod layers;
    mod library;
    mod limits;
    mod memory;
}
