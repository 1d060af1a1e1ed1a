// Runs in the sandbox, as the one plugin of the install stage. It changes where Yarn downloads
// from, and leaves the lockfile's names, on which the cache and Plug'n'Play depend, as they are.
module.exports = {
  name: 'cordon',
  factory: require => {
    const { structUtils } = require('@yarnpkg/core')
    const mirror = process.env.YARN_NPM_REGISTRY_SERVER
    const atMirror = locator => structUtils.makeLocator(locator, locator.reference.replace(
      /(__archiveUrl=)([^&]+)/,
      (_, key, address) => key + encodeURIComponent(mirror + new URL(decodeURIComponent(address)).pathname),
    ))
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
