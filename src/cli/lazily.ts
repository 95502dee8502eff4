import * as Effect from "effect/Effect"

/** A handler that loads its work only when it runs. */
export const lazily =
  <Module, Input, E, R>(
    load: () => Promise<Module>,
    pick: (module: Module) => (input: Input) => Effect.Effect<void, E, R>
  ) =>
  (input: Input) =>
    Effect.flatMap(Effect.promise(load), (module) => pick(module)(input))
