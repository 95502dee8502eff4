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
