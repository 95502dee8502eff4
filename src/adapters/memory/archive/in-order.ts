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
