/** Each kind of damage, as SQL on a task that ran `ask` and then `hello`: four commits, at versions 3, 4, 6 and 8. */
import { createHash } from "node:crypto"

const row = (set) => (id) => [`UPDATE a2a_tasks SET ${set} WHERE id = '${id}'`]
const snapshot = (set) => (id) => [`UPDATE a2a_snapshots SET ${set} WHERE task_id = '${id}'`]
const commit = (version, set) => (id) => [
  `UPDATE a2a_commits SET ${set} WHERE task_id = '${id}' AND version = ${version}`
]
const drop =
  (table, where = "1 = 1") =>
  (id) => [`DELETE FROM a2a_${table} WHERE ${table === "tasks" ? "id" : "task_id"} = '${id}' AND ${where}`]
const all =
  (...steps) =>
  (id, commits) =>
    steps.flatMap((step) => step(id, commits))

const rewriteLast = (id, commits) => {
  const body = commits[3].body.replace("hello", "howdy")
  const hash = createHash("sha256")
    .update(commits[2].hash + body)
    .digest("hex")
  return commit(8, `body = '${body}', hash = '${hash}'`)(id)
}

const swapBodies = (id, [, second, third]) =>
  all(commit(4, `body = '${third.body}'`), commit(6, `body = '${second.body}'`))(id)

/** `[name, statements, the first finding]`. */
export const ofProjections = [
  [
    "a row's state",
    row("state = 'TASK_STATE_FAILED'"),
    { kind: "row", path: "row.state", stored: "TASK_STATE_FAILED", expected: "TASK_STATE_COMPLETED" }
  ],
  [
    "a row's owner",
    row("owner = 'eve'"),
    { kind: "row", path: "row.scope.owner", stored: "eve", expected: "" }
  ],
  ["a row's context", row("context_id = 'x'"), { kind: "row", path: "row.contextId", stored: "x" }],
  ["a row's scope digest", row("scope = 'x'"), { kind: "row", path: "row.scopeDigest", stored: "x" }],
  ["a row's listing", row("listed = 0"), { kind: "row", path: "row.listed", stored: false, expected: true }],
  ["a row's end", row("ended_at = NULL"), { kind: "row", path: "row.endedAt", stored: null }],
  ["a row's creation", row("created_at = 1"), { kind: "row", path: "row.createdAt", stored: 1 }],
  ["a row's time", row("status_at = 1"), { kind: "row", path: "row.statusAt", stored: 1 }],
  ["a row's worker", row("worker = 'w'"), { kind: "row", path: "row.worker", stored: "w", expected: null }],
  ["a row's wait", row("waiting_since = 1"), { kind: "row", path: "row.waitingSince", stored: 1 }],
  [
    "a row's generation",
    row("generation = 1"),
    { kind: "row", path: "row.generation", stored: 1, expected: 6 }
  ],
  ["a row's version", row("version = 9"), { kind: "row", path: "row.version", stored: 9, expected: 8 }],
  ["a row's hash", row("hash = 'x'"), { kind: "row", path: "row.hash", stored: "x" }],
  ["no row", drop("tasks"), { kind: "log-without-row" }],
  [
    "a snapshot's text",
    snapshot("body = REPLACE(body, 'hello', 'howdy')"),
    {
      kind: "snapshot",
      path: "snapshot.fold.view.artifacts[0].parts[0].text",
      stored: "howdy",
      expected: "hello"
    }
  ],
  [
    "a snapshot that is not JSON",
    snapshot("body = 'x'"),
    { kind: "snapshot", path: "snapshot", stored: "x" }
  ],
  [
    "a snapshot's version",
    snapshot("version = 99"),
    { kind: "snapshot", path: "snapshot.version", stored: 99, expected: 8 }
  ]
]

export const ofTheChain = [
  [
    "an altered event",
    commit(8, "body = REPLACE(body, 'hello', 'howdy')"),
    { kind: "altered", path: "commit[8].hash" }
  ],
  ["an altered hash", commit(4, "hash = 'x'"), { kind: "altered", path: "commit[4].hash", stored: "x" }],
  [
    "a commit's generation",
    commit(4, "generation = 9"),
    { kind: "altered", path: "commit[4].generation", stored: 9, expected: 3 }
  ],
  [
    "a commit's start",
    commit(6, "after_version = 5"),
    { kind: "altered", path: "commit[6].after", stored: 5, expected: 4 }
  ],
  [
    "a commit's version",
    commit(4, "version = 5"),
    { kind: "altered", path: "commit[5].version", expected: 4 }
  ],
  [
    "a missing commit",
    drop("commits", "version = 4"),
    { kind: "missing", path: "commit[6].after", stored: 4, expected: 3 }
  ],
  ["a missing first commit", drop("commits", "version = 3"), { kind: "missing", stored: 3, expected: 0 }],
  [
    "commits in another order",
    all(commit(4, "version = 99"), commit(6, "version = 4"), commit(99, "version = 6")),
    { kind: "reordered", path: "commit[6].body" }
  ],
  ["bodies in another order", swapBodies, { kind: "reordered", path: "commit[6].body" }],
  [
    "a body that is not JSON",
    commit(4, "body = '{'"),
    { kind: "undecodable", path: "commit[4].body", stored: "{" }
  ],
  ["a body that is null", commit(4, "body = NULL"), { kind: "undecodable", path: "commit[4].body" }],
  [
    "an unknown event",
    commit(4, "body = REPLACE(body, 'StatusChanged', 'Other')"),
    { kind: "undecodable", path: "commit[4].body" }
  ]
]

/** What is left of the log is whole. */
export const losses = [
  [
    "a truncated log",
    all(drop("commits", "version > 4"), drop("snapshots")),
    { kind: "truncated", path: "log.version", stored: 4, expected: 8 }
  ],
  [
    "a truncated log that only its snapshot shows",
    all(drop("commits", "version > 4"), drop("tasks")),
    { kind: "truncated", stored: 4, expected: 8 }
  ],
  ["a last commit rewritten with its hash", rewriteLast, { kind: "rewritten", path: "commit[8].hash" }],
  ["no log", drop("commits"), { kind: "row-without-log", expected: 8 }],
  ["only a snapshot", all(drop("commits"), drop("tasks")), { kind: "snapshot-without-log" }]
]
