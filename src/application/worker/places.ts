/** The turns that a node may run at once, and who may have the next one. */
import type * as Effect from "effect/Effect"
import type { Limits } from "../../domain/limits.ts"
import { crashesOf, type Job } from "../../domain/task/fold.ts"
import { freeBytes } from "../memory-budget.ts"
import { WaitGroup } from "../../support/wait-group.ts"

export class Places {
  readonly #limit: number
  /** Kept for those who hold few. */
  readonly #reserve: number
  readonly #taken = new WaitGroup()
  readonly #byOwner = new Map<string, number>()
  /** The tasks that wait in memory for a child, and whose places others may have meanwhile. */
  readonly #lent = new Set<string>()
  readonly idle: Effect.Effect<void> = this.#taken.idle

  constructor(limit: number) {
    this.#limit = limit
    this.#reserve = Number.isFinite(limit) ? Math.ceil(limit / 10) : 0
  }

  get free(): number {
    return Math.max(0, this.#limit + this.#lent.size - this.#taken.count)
  }

  /** In the last tenth, an owner who has signed in holds no more than is left for others. */
  has(owner: string): boolean {
    const { free } = this
    return free > 0 && (owner === "" || free > this.#reserve || (this.#byOwner.get(owner) ?? 0) < free)
  }

  take(owner: string): void {
    this.#taken.enter()
    this.#count(owner, 1)
  }

  giveBack(owner: string): void {
    this.#count(owner, -1)
    this.#taken.leave()
  }

  /** A place is taken back at once, even if the node is then over its limit for a while. */
  lend(taskId: string, owner: string, isLent: boolean): void {
    if (this.#lent.has(taskId) === isLent) return
    this.#lent[isLent ? "add" : "delete"](taskId)
    this.#count(owner, isLent ? -1 : 1)
  }

  #count(owner: string, change: number): void {
    const held = (this.#byOwner.get(owner) ?? 0) + change
    if (held > 0) this.#byOwner.set(owner, held)
    else this.#byOwner.delete(owner)
  }
}

const counted = (weight: number) => (weight > freeBytes ? weight : 0)

/** The memory of the heavy tasks that are claimed here. Past its limit others like them wait, and light ones go ahead. */
export class TurnMemory {
  readonly #limit: number
  #taken = 0
  #hasRefused = false

  constructor(limit: number) {
    this.#limit = limit
  }

  /** One task always fits, however heavy. `planned` is about to be taken too. */
  has(weight: number, planned = 0): boolean {
    const taken = this.#taken + planned
    const fits = counted(weight) === 0 || taken === 0 || taken + weight <= this.#limit
    this.#hasRefused ||= !fits
    return fits
  }

  /** Says of one weight after another whether it would fit beside those before. */
  plan(): (weight: number) => boolean {
    let planned = 0
    return (weight) => {
      const fits = this.has(weight, planned)
      if (fits) planned += counted(weight)
      return fits
    }
  }

  take(weight: number): void {
    this.#taken += counted(weight)
  }

  /** Tells whether a task that was refused may fit now. */
  giveBack(weight: number): boolean {
    if (counted(weight) === 0) return false
    this.#taken -= weight
    const hasRefused = this.#hasRefused
    this.#hasRefused = false
    return hasRefused
  }
}

/**
 * Finds a task that kills its process. All that were running with it are suspects too, so from the second crash on
 * they are resumed in groups that shrink with each crash, and the last attempt runs with no other suspect. One that
 * outlives its last attempt is cleared, and so a healthy task never uses up its attempts.
 */
export class Quarantine {
  readonly #attempts: number
  /** The suspects that are here, each with the size of group that it may be in. */
  readonly #held = new Map<string, number>()
  /** A suspect has been turned away. No more are taken until all here have left, so that its turn comes. */
  #isClosed = false

  constructor({ attempts }: Pick<Limits, "attempts">) {
    this.#attempts = attempts
  }

  /** The most crashes that a task may have had, to be worth an offer now. */
  get maxCrashes(): number | undefined {
    return this.#isClosed ? this.#suspectAt - 1 : undefined
  }

  /** One that has used up its attempts only has to be failed. */
  isSuspect(job: Job): boolean {
    return crashesOf(job) >= this.#suspectAt && crashesOf(job) < this.#attempts
  }

  admit(taskId: string, job: Job): boolean {
    const crashes = crashesOf(job)
    const group = 8 ** Math.max(0, Math.min(this.#attempts - crashes - 1, 4 - crashes))
    if (this.#held.size >= Math.min(group, ...this.#held.values())) this.#isClosed = true
    if (!this.#isClosed) this.#held.set(taskId, group)
    return !this.#isClosed
  }

  has(taskId: string): boolean {
    return this.#held.has(taskId)
  }

  /** Tells whether other suspects are waiting for this one to go. */
  release(taskId: string): boolean {
    if (!this.#held.delete(taskId) || this.#held.size > 0 || !this.#isClosed) return false
    this.#isClosed = false
    return true
  }

  get #suspectAt(): number {
    return this.#attempts > 2 ? 2 : 1
  }
}

/**
 * How long a suspect must live to be cleared: as long as its last attempt can have. That crash was noticed at least
 * half a lease late, and perhaps only after a long stop, so there is a bound too, which doubles with each attempt.
 */
export const probationMillis = ({ attempts, crashedAfterMillis = Infinity }: Job, leaseMillis: number) =>
  Math.max(500, Math.min(crashedAfterMillis - leaseMillis / 2, 15_000 * 2 ** attempts))
