/** Pages of what is kept in no order. */

/** The first `limit` items in `compare`'s order, without sorting them all. Quickest if they come nearly in that order. */
export const firstPage = <A>(
  items: Iterable<A>,
  compare: (a: A, b: A) => number,
  limit: number
): Array<A> => {
  const page: Array<A> = []
  for (const item of items) {
    const last = page[limit - 1]
    if (last !== undefined && compare(last, item) <= 0) continue
    page.splice(page.findLastIndex((other) => compare(other, item) <= 0) + 1, 0, item)
    if (page.length > limit) page.pop()
  }
  return page
}

/** Pages through a map by key. A walk sorts the keys once, not for each page. */
export const inOrder = <A>(map: ReadonlyMap<string, A>) => {
  let sorted: Array<string> = []
  let position = 0
  return (after: string, limit: number): Array<A> => {
    const page: Array<A> = []
    if (sorted[position - 1] !== after || position === sorted.length) {
      sorted = [...map.keys()].filter((key) => key > after).sort()
      position = 0
    }
    while (page.length < limit && position < sorted.length) {
      const value = map.get(sorted[position++] ?? "")
      if (value !== undefined) page.push(value)
    }
    return page
  }
}
