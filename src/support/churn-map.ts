/**
 * A map for entries that come and go by the thousand. V8 links each table that a `Map` has outgrown to the next, with
 * its entries still in it. Once one table is old, that chain keeps every later value alive until a full collection.
 * Moving to a new `Map` now and then cuts the chain, which saves a send over a tenth of its time, and much memory.
 */
export class ChurnMap<K, V> {
  #entries = new Map<K, V>()
  #deleted = 0

  get size(): number {
    return this.#entries.size
  }

  get(key: K): V | undefined {
    return this.#entries.get(key)
  }

  set(key: K, value: V): void {
    this.#entries.set(key, value)
  }

  delete(key: K): void {
    this.#entries.delete(key)
    if (++this.#deleted < 256 + 4 * this.#entries.size) return
    this.#entries = new Map(this.#entries)
    this.#deleted = 0
  }

  /** Those that are here now, in the order in which they came. */
  values(): Array<V> {
    return [...this.#entries.values()]
  }
}
