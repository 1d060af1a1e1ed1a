// Runs in the sandbox, as the one plugin of the install stage. It changes where Yarn downloads
// from, and leaves the lockfile's names, on which the cache and Plug'n'Play depend, as they are.

/**
 * The parts of Yarn that this touches.
 * @typedef {{reference: string}} Locator
 * @typedef {{structUtils: {makeLocator(like: Locator, reference: string): Locator}}} Core
 * @typedef {{prototype: {fetchFromNetwork(locator: Locator, options: unknown): unknown}}} Fetcher
 * @typedef {{delete(name: string): boolean, get(name: string): {fetchers: Fetcher[]}}} Plugins
 */
module.exports = {
  name: 'cordon',
  /** @param {(name: string) => Core} load */
  factory: load => {
    const { structUtils } = load('@yarnpkg/core')
    const mirror = process.env.YARN_NPM_REGISTRY_SERVER
    /** @param {Locator} locator */
    const atMirror = locator => structUtils.makeLocator(locator, locator.reference.replace(
      /(__archiveUrl=)([^&]+)/,
      (_, key, address) => key + encodeURIComponent(mirror + new URL(decodeURIComponent(address)).pathname),
    ))
    /** @param {{configuration: {plugins: Plugins}}} project */
    const validateProject = ({ configuration: { plugins } }) => {
      // It would ask GitHub for an archive before git gets the host's copy.
      plugins.delete('@yarnpkg/plugin-github')
      for (const { prototype } of plugins.get('@yarnpkg/plugin-npm').fetchers) {
        const fetch = prototype.fetchFromNetwork
        prototype.fetchFromNetwork = function (locator, options) { return fetch.call(this, atMirror(locator), options) }
      }
    }
    return { hooks: { validateProject } }
  },
}
