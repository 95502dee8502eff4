/**
 * The memory that a node spends on requests coming in and replies going out. A call reserves what it is about to
 * read or build, and waits while the budget is spent. Peers that hold up the others are cut off.
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { Limits } from "../domain/limits.ts"
import { Unavailable } from "../domain/protocol/errors.ts"

/** The connection that a call came on. */
export interface Link {
  /** A number that changes whenever bytes of the request arrive, or of the reply leave. `undefined` if that cannot be told. */
  readonly moved: (part: Part) => number | undefined
  /** Drops the connection, and with it whatever waits to be sent. */
  readonly cut: () => void
}

/** So little is like a socket's own buffer: it is not counted and never waits, so small calls always get through. */
export const freeBytes = 16 * 1024

/** A transfer is looked at this often in `bodyMillis`, and has stalled once nothing has moved for a tenth of that. */
const checksPerTransfer = 50
const checksToStall = 5

/** What the caller sent, and what the node has read from tasks in order to answer. */
export type Part = "request" | "reply"

interface Waiter {
  readonly reservation: Reservation
  readonly bytes: number
  readonly resume: () => void
}

/** One caller's use of the budget. */
class Account {
  readonly caller: string
  bytes = 0
  holders = 0
  /** Calls that hold something already come first: they give nothing back until they can go on. */
  readonly growing = new Set<Waiter>()
  readonly starting = new Set<Waiter>()

  constructor(caller: string) {
    this.caller = caller
  }

  get next(): Waiter | undefined {
    const [first] = this.growing.size > 0 ? this.growing : this.starting
    return first
  }
}

interface Transfer {
  readonly part: Part
  moved: number | undefined
  checks: number
  silentChecks: number
}

export class MemoryBudget {
  readonly patienceMillis: number
  readonly #capacity: number
  /** The most that counts against one caller. A single call may be larger, but only while its caller has no other. */
  readonly #share: number
  #used = 0
  readonly #accounts = new Map<string, Account>()
  /** Those with waiters, in the order in which they are served. */
  readonly #queue = new Set<Account>()
  readonly #held = new Map<Reservation, number>()
  /** Calls that each wait for more than the others have left would wait for ever, so one at a time may overdraw. */
  #overdrawn: Reservation | undefined
  readonly #transfers = new Map<Reservation, Transfer>()
  readonly #contended = Latch.makeUnsafe()
  #isServing = false

  constructor({ transferBytes, bodyMillis }: Pick<Limits, "transferBytes" | "bodyMillis">) {
    this.#capacity = transferBytes
    this.#share = transferBytes / 2
    this.patienceMillis = bodyMillis
  }

  /** Runs for as long as the node does. It cuts nobody unless a call is waiting. */
  get cutStalledPeers(): Effect.Effect<never> {
    const check = Effect.sync(() => this.#checkTransfers())
    return Effect.forever(
      Effect.andThen(this.#contended.await, Effect.delay(check, this.patienceMillis / checksPerTransfer))
    )
  }

  /** Sets what a reservation holds, unless it would have to wait for that. */
  trySet(reservation: Reservation, bytes: number): boolean {
    const held = this.#held.get(reservation) ?? 0
    if (bytes > freeBytes && bytes > held) {
      const account = this.#accounts.get(reservation.caller)
      const isNext = held > 0 || account === undefined || !this.#queue.has(account)
      if (!isNext || !this.#admits(reservation, bytes)) return false
    }
    this.set(reservation, bytes)
    return true
  }

  wait(reservation: Reservation, bytes: number): Effect.Effect<void> {
    return Effect.callback((resume) => {
      const account = this.#accountOf(reservation)
      const waiters = this.#held.has(reservation) ? account.growing : account.starting
      const waiter = { reservation, bytes, resume: () => resume(Effect.void) }
      waiters.add(waiter)
      this.#queue.add(account)
      this.#contended.openUnsafe()
      this.#serve()
      return Effect.sync(() => waiters.delete(waiter) && this.#serve())
    })
  }

  /** Sets what a reservation holds, whether or not that fits. Its peer is no longer being waited for. */
  set(reservation: Reservation, wanted: number): void {
    const held = this.#held.get(reservation) ?? 0
    const bytes = wanted > freeBytes ? wanted : 0
    if (held === 0 && bytes === 0) return
    const account = this.#accountOf(reservation)
    this.#used = this.#usedWith(account, account.bytes + bytes - held)
    account.bytes += bytes - held
    account.holders += Math.sign(bytes) - Math.sign(held)
    this.#transfers.delete(reservation)
    if (bytes > 0) this.#held.set(reservation, bytes)
    else this.#held.delete(reservation)
    if (this.#overdrawn === reservation && (bytes === 0 || this.#fits(reservation, bytes)))
      this.#overdrawn = undefined
    if (account.bytes === 0 && !this.#queue.has(account)) this.#accounts.delete(reservation.caller)
    if (bytes < held) this.#serve()
  }

  awaitPeer(reservation: Reservation, part: Part): void {
    if (!this.#held.has(reservation) || this.#transfers.get(reservation)?.part === part) return
    this.#transfers.set(reservation, {
      part,
      moved: reservation.link.moved(part),
      checks: 0,
      silentChecks: 0
    })
  }

  #accountOf({ caller }: Reservation): Account {
    let account = this.#accounts.get(caller)
    if (account === undefined) this.#accounts.set(caller, (account = new Account(caller)))
    return account
  }

  #usedWith(account: Account | undefined, bytes: number): number {
    return this.#used - Math.min(account?.bytes ?? 0, this.#share) + Math.min(bytes, this.#share)
  }

  #fits(reservation: Reservation, bytes: number): boolean {
    const account = this.#accounts.get(reservation.caller)
    const others = (account?.bytes ?? 0) - (this.#held.get(reservation) ?? 0)
    return (
      (others === 0 || others + bytes <= this.#share) &&
      this.#usedWith(account, others + bytes) <= this.#capacity
    )
  }

  #admits(reservation: Reservation, bytes: number): boolean {
    return this.#overdrawn === reservation || this.#fits(reservation, bytes)
  }

  /** Whether all who hold the memory that this account waits for are waiting themselves. */
  #isDeadlocked(account: Account): boolean {
    if (account.growing.size === 0 || account.growing.size < account.holders) return false
    if (account.holders > 1) return true
    let waiting = 0
    for (const { growing } of this.#queue) waiting += growing.size
    return waiting === this.#held.size
  }

  /** Callers take turns, and each one's calls are served in order. */
  #serve(): void {
    if (this.#isServing || this.#queue.size === 0) return
    this.#isServing = true
    const served: Array<Waiter> = []
    // An account that is served goes to the back, where this loop comes to it again.
    for (const account of this.#queue) {
      const { next } = account
      if (next && !this.#admits(next.reservation, next.bytes)) {
        if (this.#overdrawn || !this.#isDeadlocked(account)) continue
        this.#overdrawn = next.reservation
      }
      this.#queue.delete(account)
      if (next === undefined) {
        if (account.bytes === 0) this.#accounts.delete(account.caller)
        continue
      }
      if (!account.growing.delete(next)) account.starting.delete(next)
      this.#queue.add(account)
      this.set(next.reservation, next.bytes)
      served.push(next)
    }
    this.#isServing = false
    for (const { resume } of served) resume()
  }

  #checkTransfers(): void {
    if (this.#queue.size === 0) return void this.#contended.closeUnsafe()
    // A caller who only waits for its own share costs no other caller a connection.
    const isFull = [...this.#queue].some((account) => {
      return this.#usedWith(account, account.bytes + (account.next?.bytes ?? 0)) > this.#capacity
    })
    // Checks are counted instead of time, so that a busy node does not blame its peers for its own delays.
    for (const [reservation, transfer] of this.#transfers) {
      if (!isFull && !this.#queue.has(this.#accountOf(reservation))) continue
      const moved = reservation.link.moved(transfer.part)
      transfer.silentChecks = moved !== undefined && moved === transfer.moved ? transfer.silentChecks + 1 : 0
      transfer.moved = moved
      if (transfer.silentChecks < checksToStall && ++transfer.checks < checksPerTransfer) continue
      reservation.link.cut()
      reservation.release()
    }
  }
}

/** One call's part of the budget. Amounts are in bytes, and each replaces the earlier one for its part. */
export class Reservation {
  readonly caller: string
  readonly link: Link
  readonly #budget: MemoryBudget
  #request = 0
  #reply = 0

  constructor(budget: MemoryBudget, caller: string, link: Link) {
    this.#budget = budget
    this.caller = caller
    this.link = link
  }

  /** False if the call would have to wait. */
  tryHold(part: Part, bytes: number): boolean {
    const isHeld = this.#budget.trySet(this, this.#totalWith(part, bytes))
    if (isHeld) this.#note(part, bytes)
    return isHeld
  }

  /** Waits its turn, for `bodyMillis` at most. */
  hold(part: Part, bytes: number): Effect.Effect<void, Unavailable> {
    return Effect.suspend(() =>
      this.tryHold(part, bytes)
        ? Effect.void
        : Effect.timeoutOrElse(this.holdEventually(part, bytes), {
            duration: this.#budget.patienceMillis,
            orElse: () => Effect.fail(tooBusy())
          })
    )
  }

  /** Waits its turn, however long: for a call that has taken effect, and so must not be refused any more. */
  holdEventually(part: Part, bytes: number): Effect.Effect<void> {
    return Effect.suspend(() =>
      this.tryHold(part, bytes)
        ? Effect.void
        : Effect.map(this.#budget.wait(this, this.#totalWith(part, bytes)), () => this.#note(part, bytes))
    )
  }

  /** Counts what is in memory already. */
  count(part: Part, bytes: number): void {
    this.#budget.set(this, this.#totalWith(part, bytes))
    this.#note(part, bytes)
  }

  /** From now until the amount changes, it is the peer who keeps the call waiting, and it may be cut for that. */
  awaitPeer(part: Part): void {
    this.#budget.awaitPeer(this, part)
  }

  release(): void {
    this.#request = this.#reply = 0
    this.#budget.set(this, 0)
  }

  #totalWith(part: Part, bytes: number): number {
    return bytes + (part === "request" ? this.#reply : this.#request)
  }

  #note(part: Part, bytes: number): void {
    if (part === "request") this.#request = bytes
    else this.#reply = bytes
  }
}

export const tooBusy = () =>
  new Unavailable({ message: "This server is busy with other large calls. Nothing was changed." })

/** The reservation of the call that this fiber serves. A turn has none, nor has a call from the app itself. */
export const CurrentReservation = Context.Reference<Reservation | undefined>(
  "a2a-ledger/CurrentReservation",
  {
    defaultValue: () => undefined
  }
)
