/**
 * Who gets a node's slots for deliveries. Shares are of the slots that are still free, so they shrink as the
 * node fills, and neither slow hosts nor one caller can take the last of them.
 */
import type { DueQuery, DueWebhook } from "../../ports/store/push-store.ts"

const total = 2048
/** A host may hold this share of the free slots, which comes to 121 if it is alone. */
const hostShare = 1 / 16
/** A caller may hold this many times the free slots: seven eighths of all, since often every task is one caller's. */
const ownerShare = 7

type Claimant = Pick<DueWebhook, "host" | "owner">

const add = (counts: Map<string, number>, key: string) => counts.set(key, (counts.get(key) ?? 0) + 1)

export class DeliverySlots {
  free = total
  readonly #hosts = new Map<string, number>()
  readonly #owners = new Map<string, number>()

  constructor(running: Iterable<Claimant>) {
    for (const claimant of running) this.#give(claimant)
  }

  /** The hosts and owners that may have no more slots. */
  get exhausted(): Pick<DueQuery, "exceptHosts" | "exceptOwners"> {
    return {
      exceptHosts: [...this.#hosts.keys()].filter((host) => !this.#hasRoomForHost(host)),
      exceptOwners: [...this.#owners.keys()].filter((owner) => !this.#hasRoomForOwner(owner))
    }
  }

  /** Takes a slot, if both the host and the owner may have another. */
  take(claimant: Claimant): boolean {
    const hasRoom = this.#hasRoomForHost(claimant.host) && this.#hasRoomForOwner(claimant.owner)
    if (hasRoom) this.#give(claimant)
    return hasRoom
  }

  #hasRoomForHost(host: string) {
    return (this.#hosts.get(host) ?? 0) < this.free * hostShare
  }

  #hasRoomForOwner(owner: string) {
    return (this.#owners.get(owner) ?? 0) < this.free * ownerShare
  }

  #give({ host, owner }: Claimant) {
    this.free--
    add(this.#hosts, host)
    add(this.#owners, owner)
  }
}
