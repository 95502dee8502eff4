/** Folding a log that is not trusted, a commit at a time, into the projections that the writer made of it. */
import * as HashMap from "effect/HashMap"
import { commitFormat, type LogEvent, openingIn } from "../../domain/task/events.ts"
import { foldEvents } from "../../domain/task/evolve.ts"
import type { Head } from "../../domain/task/row.ts"
import type { Commit, Snapshot } from "../../ports/store/task-store.ts"
import { countValues } from "../../support/json-size.ts"
import { extend, toArray } from "../../support/trail.ts"
import { chainLink, isNewerCommit, readCommitBody } from "../ledger/codec.ts"
import { emptyHead } from "../ledger/read.ts"
import {
  asLastSnapshot,
  dueSnapshot,
  hasOutgrownSnapshots,
  noSnapshot,
  outlinedMessages
} from "../ledger/snapshot-policy.ts"
import type { Finding, FindingKind } from "./finding.ts"

const faultOf = (kind: FindingKind, { version }: Commit, field: string, stored: unknown, expected: unknown) =>
  ({ kind, path: `commit[${version}].${field}`, stored, expected }) satisfies Finding

/** The task that a log says it is of. */
const ownerOf = ([first]: ReadonlyArray<LogEvent>) => openingIn(first)?.message.taskId

/** Keeps only what an outline is made from. */
const withoutContent = ({ fold, ...head }: Head): Head => {
  const history = extend(undefined, toArray(fold.view.history, outlinedMessages + 1))
  return { ...head, fold: { ...fold, view: { ...fold.view, history, artifacts: HashMap.empty() } } }
}

/** A commit whose hash does not follow from the head before it. */
interface Break {
  readonly before: Head
  readonly commit: Commit
}

export class Replay {
  head: Head
  /** The latest snapshot that the writer takes of this log. */
  snapshot: Snapshot | undefined
  /** The first place where the chain breaks. */
  fault: Finding | undefined
  /** Whether `head` is still the fold of all that was taken, as it is past a commit that was only altered. */
  isFolding = true
  /** Past this version, and past the last snapshot, content is let go: memory does not grow with the log. */
  readonly #contentUntil: number
  #taken = noSnapshot
  #broken: Break | undefined
  #lastHash = ""

  constructor(taskId: string, contentUntil = 0) {
    this.head = emptyHead(taskId)
    this.#contentUntil = contentUntil
  }

  take(commit: Commit): void {
    if (this.#broken) this.#lookForDisplaced(this.#broken, commit)
    if (this.fault?.kind === "newer") this.#checkLink(commit)
    this.#lastHash = commit.hash
    if (!this.isFolding) return
    const before = this.head
    const events = readCommitBody(commit.body)?.events
    if (events === undefined) {
      const expected = `a commit of format ${commitFormat} or older`
      const isIntact = chainLink(before.hash, commit.body).hash === commit.hash
      const kind = isIntact && isNewerCommit(commit.body) ? "newer" : "undecodable"
      return this.#stop(faultOf(kind, commit, "body", commit.body.slice(0, 200), expected))
    }
    const { hash, bytes } = chainLink(before.hash, commit.body)
    if (hash !== commit.hash && this.fault === undefined) {
      this.#broken = { before, commit }
      if (commit.after > before.fold.version) {
        return this.#stop(faultOf("missing", commit, "after", commit.after, before.fold.version))
      }
      this.fault = faultOf("altered", commit, "hash", commit.hash, hash)
    }
    const fold = foldEvents(before.fold, events)
    this.head = {
      fold,
      hash: commit.hash,
      logBytes: before.logBytes + bytes,
      logValues: before.logValues + countValues(commit.body)
    }
    const misplaced = this.#misplacement(commit, before, events)
    if (misplaced) return this.#stop(misplaced)
    this.#project()
  }

  /** Past a commit of a newer format nothing can be folded, but the chain can still be followed. */
  #checkLink(commit: Commit): void {
    const { hash } = chainLink(this.#lastHash, commit.body)
    if (hash !== commit.hash) this.fault = faultOf("altered", commit, "hash", commit.hash, hash)
  }

  /** The hash covers neither a commit's numbers nor the id that it is filed under. */
  #misplacement(commit: Commit, before: Head, events: ReadonlyArray<LogEvent>): Finding | undefined {
    const { version, generation, view } = this.head.fold
    if (commit.after !== before.fold.version)
      return faultOf("altered", commit, "after", commit.after, before.fold.version)
    if (commit.version !== version) return faultOf("altered", commit, "version", commit.version, version)
    if (commit.generation !== generation)
      return faultOf("altered", commit, "generation", commit.generation, generation)
    if (commit.after === 0 && ownerOf(events) !== view.id)
      return faultOf("altered", commit, "events[0].message.taskId", ownerOf(events), view.id)
    return undefined
  }

  #project(): void {
    const { head } = this
    const due = dueSnapshot(this.#taken, head)
    if (due) {
      this.snapshot = due
      this.#taken = asLastSnapshot(due, head)
    }
    if (head.fold.version > this.#contentUntil && hasOutgrownSnapshots(this.#taken, head)) {
      this.head = withoutContent(head)
    }
  }

  /** The commit that belongs at a break may turn up later, with its own hash or under the one it displaced. */
  #lookForDisplaced(broken: Break, commit: Commit): void {
    const { hash } = chainLink(broken.before.hash, commit.body)
    if (hash !== commit.hash && hash !== broken.commit.hash) return
    this.#broken = undefined
    this.isFolding = false
    const place = `right after version ${broken.before.fold.version}`
    this.fault = faultOf("reordered", commit, "body", `behind commit[${broken.commit.version}]`, place)
  }

  #stop(fault: Finding): void {
    this.fault ??= fault
    this.isFolding = false
  }
}
