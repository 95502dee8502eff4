/** A store of one's own: a file of appends for one process, read back into memory at start. */
import { appendFileSync, readFileSync, truncateSync } from "node:fs"
import {
  type Append,
  type AppendOutcome,
  type Commit,
  type KeyRecord,
  layerPolling,
  Leases,
  type ListPosition,
  type Snapshot,
  type Storage,
  StoreError,
  type TaskRow,
  type TaskScope,
  TaskStore
} from "a2a-ledger/store"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Semaphore from "effect/Semaphore"

const scopeId = ({ agent, tenant, owner }: TaskScope) => JSON.stringify([agent, tenant, owner])
const keyId = (scope: TaskScope, key: string) => scopeId(scope) + key
const newestFirst = (a: ListPosition, b: ListPosition) =>
  b.statusAt - a.statusAt || Number(a.id < b.id) - Number(a.id > b.id)

/** The file holds only what `append` wrote. */
const parseAppend: (line: string) => Append = JSON.parse

/** A crash may have torn the last line, which was never acknowledged. */
const readJournal = (file: string): Array<Append> => {
  const bytes = readFileSync(file, { flag: "a+" })
  const whole = bytes.lastIndexOf("\n") + 1
  truncateSync(file, whole)
  return bytes.toString("utf8", 0, whole).split("\n").slice(0, -1).map(parseAppend)
}

const open = (file: string) => {
  const tasks = new Map<string, { row: TaskRow; commits: Array<Commit>; snapshot?: Snapshot }>()
  const keys = new Map<string, KeyRecord>()
  const leases = new Map<string, number>()
  const writing = Semaphore.makeUnsafe(1)
  const HoldsLock = Context.Reference("HoldsLock", { defaultValue: () => false })
  const locked = <A>(effect: Effect.Effect<A, StoreError>) =>
    HoldsLock.use((holds) =>
      holds ? effect : writing.withPermit(Effect.provideService(effect, HoldsLock, true))
    )

  const apply = ({ commit, row, snapshot, key }: Append) => {
    const task = tasks.get(row.id) ?? { row, commits: [] }
    tasks.set(row.id, { ...task, row, snapshot: snapshot ?? task.snapshot })
    task.commits.push(commit)
    if (key) keys.set(keyId(key.scope, key.key), key)
  }
  readJournal(file).forEach(apply)

  const append = (appends: ReadonlyArray<Append>) => {
    const newKeys = new Set<string>()
    const outcomes = appends.map(({ commit, row, key }): AppendOutcome => {
      if ((tasks.get(row.id)?.row.version ?? 0) !== commit.after) return "conflict"
      const id = key && keyId(key.scope, key.key)
      if (id && (keys.has(id) || newKeys.has(id))) return "key-taken"
      if (id) newKeys.add(id)
      return "appended"
    })
    const accepted = appends.filter((_, index) => outcomes[index] === "appended")
    // One write and one sync for the whole group, and only then is it visible.
    appendFileSync(file, accepted.map((one) => `${JSON.stringify(one)}\n`).join(""), { flush: true })
    accepted.forEach(apply)
    return outcomes
  }

  const rows = () => Array.from(tasks.values(), ({ row }) => row)
  const commitsAfter = (id: string, version = 0) =>
    tasks.get(id)?.commits.filter((commit) => commit.version > version) ?? []
  const each = <A>(ids: ReadonlyArray<string>, read: (id: string) => A) =>
    Effect.sync(() => new Map(ids.filter((id) => tasks.has(id)).map((id) => [id, read(id)])))

  const store = TaskStore.of({
    writers: 1,
    // After a failed write the file is in an unknown state, so the process stops and reads it again.
    append: (appends) => locked(Effect.try({ try: () => append(appends), catch: () => process.abort() })),
    exclusively: (_, effect) => locked(effect),
    load: (ids) =>
      each(ids, (id) => {
        const snapshot = tasks.get(id)?.snapshot
        return { snapshot, tail: commitsAfter(id, snapshot?.version) }
      }),
    commits: (id, version, limit) => Effect.sync(() => commitsAfter(id, version).slice(0, limit)),
    versions: (ids) => each(ids, (id) => tasks.get(id)?.row.version ?? 0),
    findKey: (scope, key) => Effect.sync(() => keys.get(keyId(scope, key))),
    list: ({ scope, contextId, state, statusAtOrAfter = 0, after, limit }) =>
      Effect.sync(() => {
        const matching = rows()
          .filter(
            (row) => row.listed && scopeId(row.scope) === scopeId(scope) && row.statusAt >= statusAtOrAfter
          )
          .filter(
            (row) => (contextId ?? row.contextId) === row.contextId && (state ?? row.state) === row.state
          )
        const entries = matching.filter((row) => !after || newestFirst(after, row) < 0).sort(newestFirst)
        return { entries: entries.slice(0, limit), total: matching.length }
      })
  })

  const rowsOf = (agents: ReadonlyArray<string>) => rows().filter(({ scope }) => agents.includes(scope.agent))
  const isWaiting = (row: TaskRow) => row.waitingSince !== null

  return Context.make(TaskStore, store).pipe(
    Context.add(Leases, {
      renew: (worker, millis) => Effect.sync(() => void leases.set(worker, Date.now() + millis)),
      end: (worker) => Effect.sync(() => void leases.delete(worker)),
      orphans: (agents, limit) =>
        Effect.sync(() =>
          rowsOf(agents)
            .flatMap(({ id, worker }) =>
              worker && (leases.get(worker) ?? 0) <= Date.now() ? { taskId: id, worker } : []
            )
            .slice(0, limit)
        ),
      offerWaiting: (agents, limit) =>
        Effect.sync(() =>
          rowsOf(agents)
            .filter(isWaiting)
            .sort((a, b) => Number(a.waitingSince) - Number(b.waitingSince))
            .slice(0, limit)
            .map(({ id }) => id)
        ),
      countWaiting: Effect.sync(() =>
        [...Map.groupBy(rows().filter(isWaiting), ({ scope }) => scopeId(scope)).values()].flatMap((group) =>
          group[0] ? { scope: group[0].scope, count: group.length } : []
        )
      )
    })
  )
}

export const journalStore = (file: string): Layer.Layer<Storage, StoreError> =>
  Layer.effectContext(
    Effect.try({
      try: () => open(file),
      catch: (cause) => new StoreError({ kind: "rejected", message: `Cannot open ${file}`, cause })
    })
  ).pipe(Layer.merge(layerPolling()))
