/**
 * A map for what comes and goes by the thousand. V8 links each table that a `Map` has outgrown to its successor, and
 * leaves the entries in it. Once one table is in the old generation, that chain carries every later value there too,
 * which costs more than all the work on the map. Moving to a new `Map` now and then cuts the chain.
 */
export class Roster<K, V> {
  #entries = new Map<K, V>()
  #departures = 0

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
    if (++this.#departures < 256 + 4 * this.#entries.size) return
    this.#entries = new Map(this.#entries)
    this.#departures = 0
  }

  /** Those that are here now, in the order in which they came. */
  values(): Array<V> {
    return [...this.#entries.values()]
  }
}
