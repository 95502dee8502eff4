/** An immutable sequence that grows at its end in constant time. `undefined` is the empty trail. */
export type Trail<A> = { readonly before: Trail<A>; readonly last: ReadonlyArray<A> } | undefined

export const extend = <A>(before: Trail<A>, last: ReadonlyArray<A>): Trail<A> =>
  last.length === 0 ? before : { before, last }

/** The trail's items in order: all of them, or the `latest` so many. */
export const toArray = <A>(trail: Trail<A>, latest = Infinity): Array<A> => {
  const items: Array<A> = []
  for (let link = trail; link !== undefined && items.length < latest; link = link.before) {
    for (let index = link.last.length - 1; index >= 0 && items.length < latest; index--) {
      const item = link.last[index]
      if (item !== undefined) items.push(item)
    }
  }
  return items.reverse()
}

export const some = <A>(trail: Trail<A>, test: (item: A) => boolean): boolean => {
  for (let link = trail; link !== undefined; link = link.before) if (link.last.some(test)) return true
  return false
}
